// Commander keeps the last value of a repeated flag. `-n a -n b` would then pass over a in silence.
import { type Command, Option } from 'commander';
import { usage } from '../../shared/core/errors.ts';

/** An option whose parser keeps every value. */
export class RepeatableOption extends Option {}

const LIST_PLACEHOLDER = /<(list|labels|.*,…)>/;

/** Call it once the command has all its options. The result throws if a flag was given different values. */
export function watchRepeats(command: Command): () => void {
  const firstValues = new Map<string, unknown>();
  const repeated = new Map<string, Option>();
  for (const option of command.options) {
    if (option instanceof RepeatableOption) continue;
    // `--insecure-transport` and `--insecure-transport=false` are two options, but one flag.
    const [flag = ''] = (option.long ?? option.flags).split('=');
    command.on(`option:${option.name()}`, (text?: string | null) => {
      const value = text ?? option.presetArg ?? 'true';
      if (!firstValues.has(flag)) firstValues.set(flag, value);
      if (firstValues.get(flag) !== value) repeated.set(flag, option);
    });
  }

  // The values are never shown, since one may be a password.
  return () => {
    if (!repeated.size) return;
    const names = [...repeated].map(([flag, { short, long }]) => (short && long ? `${short} (${flag})` : flag));
    const takesLists = [...repeated.values()].every(({ flags }) => LIST_PLACEHOLDER.test(flags));
    const [verb, it] = names.length === 1 ? ['was', 'it'] : ['were', 'each'];
    throw usage(
      `${names.join(', ')} ${verb} given more than once, with different values.`,
      takesLists
        ? `Give ${it} once, with commas between the values.`
        : `Give ${it} once. If you mean several values, run the command once for each.`,
    );
  };
}
