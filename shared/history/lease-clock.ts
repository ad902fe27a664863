// etcd records no times, but Kubernetes' control plane writes the time into its leases every few seconds.
import { type Decoder, fieldOf } from '../kubernetes/object.ts';
import type { KeyValue } from '../model/changes.ts';
import type { Moments } from './moments.ts';

const CONTROL_PLANE_LEASE = /\/leases\/kube-system\/(apiserver-[^/]+|kube-controller-manager)$/;

export const tellsTime = (key: string) => CONTROL_PLANE_LEASE.test(key);

export class LeaseClock {
  readonly #decoder: Decoder;
  readonly #renewals: { revision: bigint; time: number }[] = [];

  constructor(decoder: Decoder) {
    this.#decoder = decoder;
  }

  note(stored: KeyValue): void {
    if (!tellsTime(stored.key.toString())) return;
    const time = Date.parse(String(fieldOf(this.#decoder.decode(stored).object, 'spec', 'renewTime')));
    if (!Number.isNaN(time)) this.#renewals.push({ revision: stored.modRevision, time });
  }

  refine(moments: Moments): Moments {
    return moments.with(this.#renewals);
  }
}
