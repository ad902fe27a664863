// Keeps this host's kit current. Each agent does that for its own host, and not by turns.
import { noProgress } from '../../core/reporter.ts';
import { plural } from '../../core/text.ts';
import { HOUR } from '../../core/units.ts';
import type { Store } from '../../store/store.ts';
import { type PutOptions, putKit, readKitFiles } from '../kit/put-kit.ts';
import type { Outcome } from './turns.ts';

/** While the files stay the same, the store is asked this often whether it still has them. */
const ASK_AGAIN = HOUR;

const SILENT = { info() {}, warn() {}, progress: noProgress };

export class KitKeeper {
  readonly #options: PutOptions;
  #last?: { id: string; versions: string; at: number };

  constructor(options: PutOptions) {
    this.#options = options;
  }

  /** The stored kit that last had this host's files. */
  get id(): string | undefined {
    return this.#last?.id;
  }

  async keep(store: Store): Promise<Outcome> {
    const files = (await readKitFiles(this.#options, SILENT)).filter(({ content }) => content);
    const versions = JSON.stringify(files.map(({ name, version }) => [name, version]));
    if (this.#last?.versions === versions && performance.now() - this.#last.at < ASK_AGAIN) return 'done';

    const { stored, kit } = await putKit(store, this.#options);
    this.#last = { id: kit.id, versions, at: performance.now() };
    if (stored) store.report.info(`Stored ${kit.id}, with ${plural(kit.files, 'file')} of ${kit.host}.`);
    return stored ? 'succeeded' : 'done';
  }
}
