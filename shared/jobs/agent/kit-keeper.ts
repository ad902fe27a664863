// Keeps this host's kit current. Each agent does that for its own host, and not by turns.
import type { Settings } from '../../config/settings.ts';
import { noProgress } from '../../core/reporter.ts';
import { plural } from '../../core/text.ts';
import { HOUR } from '../../core/units.ts';
import type { Store } from '../../store/store.ts';
import { hostKit, putKit, readKitFiles } from '../kit/put-kit.ts';
import type { Outcome } from './turns.ts';

/** While the files stay the same, the store is asked this often whether it still has them. */
const ASK_AGAIN = HOUR;

const SILENT = { info() {}, warn() {}, progress: noProgress };

export class KitKeeper {
  readonly #settings: Settings;
  #stored?: { id: string; versions: string; at: number };
  #namesSeen: string[] = [];

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** The stored kit that last had this host's files. */
  get id(): string | undefined {
    return this.#stored?.id;
  }

  async keep(store: Store): Promise<Outcome> {
    const options = store.archive.codec.encrypts && hostKit(this.#settings);
    if (!options) return 'done';
    const files = (await readKitFiles(options, SILENT)).filter(({ content }) => content);
    const names = files.map(({ name }) => name);
    const hasLostFile = this.#namesSeen.some((name) => !names.includes(name));
    this.#namesSeen = names;
    // Moving a manifest away for a moment is how a static pod is restarted, so a loss must show twice.
    if (hasLostFile) return 'done';

    const versions = JSON.stringify([names, files.map(({ version }) => version)]);
    if (this.#stored?.versions === versions && performance.now() - this.#stored.at < ASK_AGAIN) return 'done';
    const { stored, kit } = await putKit(store, options);
    this.#stored = { id: kit.id, versions, at: performance.now() };
    if (stored) store.report.info(`Stored ${kit.id}, with ${plural(kit.files, 'file')} of ${kit.host}.`);
    return stored ? 'succeeded' : 'done';
  }
}
