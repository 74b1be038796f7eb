import { connect } from '../../../kube/client.ts';
import type { Session } from '../../../olm/stages.ts';
import type { ClusterFlags } from '../../flags.ts';
import { interruption } from '../../interrupt.ts';
import { terminal } from '../../terminal.ts';

/** Runs `work` against the cluster that the flags name, until it ends, Ctrl-C is pressed or its reader goes. */
export async function onCluster(flags: ClusterFlags, work: (session: Session) => Promise<void>): Promise<void> {
  const client = connect(flags);
  const stop = new AbortController();
  const interrupted = interruption();
  interrupted.addEventListener('abort', () => stop.abort(interrupted.reason));
  // Ctrl-C also ends the `tee` or `grep` behind `olm up`, and that must not end the cleanup.
  process.stdout.removeAllListeners('error').on('error', (error) => stop.abort(error));
  process.stderr.on('error', () => {});
  try {
    await work({ client, progress: terminal, signal: stop.signal });
  } finally {
    await client.close();
  }
}
