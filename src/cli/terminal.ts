import type { Progress } from '../base/progress.ts';
import { colorsFor } from './colors.ts';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const CLEAR_LINE = '\r\u001B[2K';

const { stderr } = process;
const colors = colorsFor(stderr);
const animated = Boolean(stderr.isTTY) && process.env.TERM !== 'dumb';

/** Steps may overlap; the spinner shows the newest. */
const running: { text: string }[] = [];

function print(line: string): void {
  stderr.write(`${running.length > 0 ? CLEAR_LINE : ''}${line}\n`);
}

function draw(): void {
  const frame = FRAMES.charAt(Math.floor(Date.now() / 80) % FRAMES.length);
  stderr.write(`${CLEAR_LINE}${colors.cyan(frame)} ${running.at(-1)?.text.slice(0, (stderr.columns || 80) - 3)}`);
}

/** Progress on stderr: a spinner on a terminal, plain lines elsewhere. It leaves stdin and Ctrl-C to the command. */
export const terminal: Progress = {
  async step(title, work) {
    if (!animated) {
      print(title);
      return work(() => {});
    }
    const step = { text: title };
    running.push(step);
    draw();
    const timer = setInterval(draw, 80).unref();
    let mark = colors.red('✗');
    try {
      const result = await work((detail) => (step.text = `${title} ${detail}`));
      mark = colors.green('✓');
      return result;
    } finally {
      clearInterval(timer);
      print(`${mark} ${title}`);
      running.splice(running.indexOf(step), 1);
    }
  },
  info: print,
  warn: (message) => print(`${colors.yellow('warning:')} ${message}`),
};
