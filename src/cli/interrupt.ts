/** Aborts on the first Ctrl-C, SIGTERM or hang-up, so that the command can clean up. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      if (controller.signal.aborted) process.exit(1);
      controller.abort(Object.assign(new Error('Interrupted.'), { code: 'interrupted' }));
    });
  }
  return controller.signal;
}
