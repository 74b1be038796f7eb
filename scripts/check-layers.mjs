// Imports between the folders of src/ point down this list. The linter refuses circles.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const layers = [
  ['cli'],
  ['olm', 'local'],
  ['project'],
  ['sandbox'],
  ['validate', 'generate', 'preview'],
  ['apis'],
  ['runtime'],
  ['definition'],
  ['chart', 'bundle', 'catalog', 'oci'],
  ['cluster-facts'],
  ['kube'],
  ['base'],
];
const rank = (folder) => layers.findIndex((layer) => layer.includes(folder));
const folderOf = (path) => (path.includes(sep) ? path.split(sep)[0] : undefined);

const problems = [];
for (const file of readdirSync('src', { recursive: true, encoding: 'utf8' })) {
  const from = folderOf(file);
  if (!from || !file.endsWith('.ts') || file.endsWith('.test.ts')) continue;
  if (rank(from) < 0) problems.push(`src/${file}: ${from}/ is not a known layer`);
  const source = readFileSync(join('src', file), 'utf8');
  for (const [, specifier] of source.matchAll(/(?:from |import\(?\s*)'(\.\.\/[^']+)'/g)) {
    const to = folderOf(join(dirname(file), specifier));
    if (!to || rank(to) < rank(from)) problems.push(`src/${file}: imports ${specifier}, which is above ${from}/`);
  }
}
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
