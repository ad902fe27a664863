// Parses a JSON file of settings. The parsers' own messages quote the file, which may hold a password.
import { parse as parseLossless } from 'lossless-json';
import { messageOf, usage } from './errors.ts';

const HINT = 'Give a JSON object, such as {"cluster": "prod"}, with no comments and no trailing comma.';

export function parseSettingsJson(file: string, text: string): Record<string, unknown> {
  const lineAt = (position: number) => text.slice(0, position).split('\n').length;
  let json: unknown;
  let doubled: { key: string; position: number } | undefined;
  try {
    json = JSON.parse(text);
    // JSON.parse keeps the last of two values in silence.
    parseLossless(text, null, {
      onDuplicateKey(found) {
        doubled ??= found;
      },
    });
  } catch (error) {
    const position = messageOf(error).match(/at position (\d+)/)?.[1];
    throw usage(`${file} is not valid JSON${position ? `, at line ${lineAt(Number(position))}` : ''}.`, HINT);
  }
  if (typeof json !== 'object' || json === null || Array.isArray(json))
    throw usage(`${file} does not hold a JSON object.`, HINT);
  if (doubled)
    throw usage(
      `${file} sets "${doubled.key}" twice, the second time at line ${lineAt(doubled.position)}.`,
      'Keep one.',
    );
  return json as Record<string, unknown>;
}
