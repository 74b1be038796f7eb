/** npx and npm pass on the Ctrl-C that the terminal has already sent, so one press can arrive twice. */
const ECHO_MS = 500;

/** Aborts on the first Ctrl-C, SIGTERM or hang-up, so that the command can clean up. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  let first: number | undefined;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      first ??= Date.now();
      if (Date.now() - first > ECHO_MS) process.exit(1);
      controller.abort(Object.assign(new Error('Interrupted.'), { code: 'interrupted' }));
    });
  }
  return controller.signal;
}
