import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, messageOf, UserError } from '../errors.ts';
import { cachePath } from '../package.ts';
import type { Progress } from '../progress.ts';
import { sleep } from '../time.ts';
import { type Build, PROGRAMS, type ProgramName } from './known.ts';
import { isExecutable } from './path.ts';

const HEARTBEAT_MS = 1000;
const ABANDONED_MS = 20_000;

/** The path of a build in the cache, where it is installed first if need be. */
export async function installProgram(
  name: ProgramName,
  build: Build,
  progress: Progress,
  signal?: AbortSignal,
): Promise<string> {
  const { version, os, arch } = build;
  const failed = (reasons: string[]) =>
    new UserError({
      code: 'program/cannot-install',
      message: [`Cannot install ${name} for ${os}/${arch}.`, ...reasons].join('\n  '),
      fix: 'Check the network and the cache folder, or set OPWRIGHT_PROGRAM_MIRROR to a mirror of the downloads.',
    });
  if (!/^[\w.+-]+$/.test(version + os + arch)) throw failed([`"${version}" for "${os}/${arch}" names no build.`]);
  // Programs that come in one package share a folder. A range stands in its name where the version may differ.
  const { conda } = PROGRAMS[name];
  const home = cachePath('programs', `${conda.name}-${conda.range ? 'any' : version}-${os}-${arch}`);
  const path = join(home, name);
  if (isExecutable(path)) return path;

  const reasons: string[] = [];
  try {
    const lock = `${home}.installing`;
    await holding(lock, progress, signal, async () => {
      for (const source of (await import('./sources.ts')).sources()) {
        if (isExecutable(path)) return;
        const folder = mkdtempSync(join(lock, 'draft-'));
        try {
          await progress.step(`Installing ${name} from ${source.title}`, (update) =>
            source.install({ name, build, folder, update, signal }),
          );
          mkdirSync(home, { recursive: true });
          for (const file of readdirSync(join(folder, 'bin'))) renameSync(join(folder, 'bin', file), join(home, file));
        } catch (error) {
          signal?.throwIfAborted();
          reasons.push(`From ${source.title}: ${messageOf(error)}`);
        }
      }
    });
  } catch (error) {
    signal?.throwIfAborted();
    reasons.push(messageOf(error));
  }
  if (!isExecutable(path)) throw failed(reasons);
  return path;
}

/**
 * Runs `work` while this process alone has the folder. Its holder keeps touching it, so one left by a crash is seen
 * and removed with its drafts. It only spares double work: a program appears by a rename, whole or not at all.
 */
async function holding(
  lock: string,
  progress: Progress,
  signal: AbortSignal | undefined,
  work: () => Promise<void>,
): Promise<void> {
  mkdirSync(dirname(lock), { recursive: true });
  if (!take(lock)) {
    await progress.step(`Waiting for another process to finish ${basename(lock, '.installing')}`, async () => {
      while (!take(lock)) await sleep(200, signal);
    });
  }
  const heartbeat = setInterval(() => {
    try {
      utimesSync(lock, new Date(), new Date());
    } catch {
      // It was taken for abandoned while this process was suspended; the work fails by itself.
    }
  }, HEARTBEAT_MS);
  try {
    await work();
  } finally {
    clearInterval(heartbeat);
    rmSync(lock, { recursive: true, force: true });
  }
}

function take(lock: string): boolean {
  const touched = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
  if (touched !== undefined && Date.now() - touched > ABANDONED_MS) rmSync(lock, { recursive: true, force: true });
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    return false;
  }
}
