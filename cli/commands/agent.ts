import type { EtcdSetup } from '../../shared/config/etcd-setup.ts';
import { Settings } from '../../shared/config/settings.ts';
import type { SettingValues } from '../../shared/config/variables.ts';
import { runAgent } from '../../shared/jobs/agent/agent.ts';
import { agentOptions } from '../../shared/jobs/agent/agent-options.ts';
import { define } from '../command.ts';
import { AGENT_FLAGS, agentHasNoStack } from '../flags/agent-flags.ts';
import { limitYoungHeap } from '../process/young-heap.ts';

interface Flags extends SettingValues {
  /** Not a flag: etcd's address comes from --kubeadm or --etcd-config. */
  findsOthers?: boolean;
  host?: EtcdSetup;
}

export default define<Flags>({
  description:
    'Keep running, and do what a deployed stack does: back up on a schedule, keep the journal, prune and drill. It outlasts outages of etcd and of the store. Agents that share a store take turns, so one can run on every member.',
  examples: [
    'agent --endpoints etcd-1,etcd-2,etcd-3 --folder /var/backups/etcd',
    'agent --kubeadm --bucket my-backups --journal --listen :9779',
    'agent --config /etc/lifeboat/agent.json',
  ],
  shared: AGENT_FLAGS,
  async run({ context, way }, { findsOthers, host, ...values }) {
    limitYoungHeap();
    // Only this host's member is kept, since the others may be replaced while the agent runs.
    if (findsOthers) values.endpoints = String(values.endpoints).split(',')[0];
    if (way === 'stack') throw agentHasNoStack();
    const options = await agentOptions(context, new Settings(values));
    await runAgent(context, { ...options, host: findsOthers ? host : undefined });
    context.report.info('Stopped.');
  },
});
