import type { ValuePath } from '../crd/values.ts';

/** The line where a value, or its key, begins. */
interface Located {
  line: number;
  children: Map<string | number, Located>;
}

const TOKEN = /\r\n?|[\n{}[\]]|("[^"\\]*(?:\\.[^"\\]*)*")(?=(\s*:)|)|[^\s,:{}[\]]+/g;

/** Finds lines in valid JSON. Where a path leads nowhere, the line is that of its last step that exists. */
export function jsonLocator(text: string): (path: ValuePath) => number {
  const top: Located = { line: 1, children: new Map() };
  const open = [top];
  let line = 1;
  let field: Located | undefined;
  const add = (key?: string) => {
    const { children } = open.at(-1) ?? top;
    const child: Located = { line, children: new Map() };
    children.set(key ?? children.size, child);
    return child;
  };
  for (const [token, quoted = '', colon] of text.matchAll(TOKEN)) {
    if (token === '\n' || token.startsWith('\r')) line++;
    else if (token === '}' || token === ']') open.pop();
    else if (colon) field = add(JSON.parse(quoted) as string);
    else {
      const value = field ?? add();
      field = undefined;
      if (token === '{' || token === '[') open.push(value);
    }
  }
  return (path) => {
    let found = top;
    for (const step of [0, ...path]) {
      const child = found.children.get(step);
      if (!child) break;
      found = child;
    }
    return found.line;
  };
}
