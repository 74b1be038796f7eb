// `validate` and `--help` are over so soon that loading modules would be most of their time. So the build also makes
// one script of them, with V8's bytecode beside it. That script has its own copy of every class, such as UserError,
// so a command that runs operator.ts cannot be part of it.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { packageRoot } from '../base/package.ts';

type Program = typeof import('./program.ts');

/** Slow to load, and seldom called. The script imports only names from them, and looks each up as it calls it. */
const DEFERRED = /^node:(?:child_process|crypto|fs\/promises|v8|worker_threads|zlib)$/;

export function isPrecompiled(args: readonly string[]): boolean {
  return args[0] === 'validate' || args.every((word) => word.startsWith('-'));
}

export function loadPrecompiled(): Program {
  const filename = join(packageRoot(), 'dist/precompiled.js');
  // Bytecode fits only the Node that made it. Under other flags V8 passes over it, and compiles the text.
  const bytecode = `${filename}.${process.version}-${process.platform}-${process.arch}.bin`;
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
  const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });

  const require = createRequire(filename);
  const deferred = (id: string) =>
    new Proxy({}, { get: (_, name): unknown => Reflect.get(require(id) as object, name) });
  const load = (id: string): unknown => (DEFERRED.test(id) ? deferred(id) : require(id));
  const module = { exports: {} as Program };
  const run = script.runInThisContext() as (...variables: unknown[]) => void;
  run(module, load, pathToFileURL(filename).href);
  return module.exports;
}
