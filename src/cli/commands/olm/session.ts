import { connect } from '../../../kube/client.ts';
import type { Session } from '../../../olm/stages.ts';
import type { ClusterFlags } from '../../flags.ts';
import { interruption } from '../../interrupt.ts';
import { terminal } from '../../terminal.ts';

/** Runs `work` against the cluster that the flags name, until it ends or Ctrl-C is pressed. */
export async function onCluster(flags: ClusterFlags, work: (session: Session) => Promise<void>): Promise<void> {
  const client = connect(flags);
  try {
    await work({ client, progress: terminal, signal: interruption() });
  } finally {
    await client.close();
  }
}
