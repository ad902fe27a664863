/** Shows control and direction-changing characters as escapes, so that stored data cannot drive a terminal. */
export const printable = (text: string) =>
  text.replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u{${code.toString(16)}}`;
  });

/** One word for a POSIX shell. */
export const shellWord = (text: string) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

export const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Such as `a, b and 3 more`. */
export function someOf(names: string[], most = 5): string {
  const shown = names.slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

/** The items of a list as people type it: with commas, spaces or line ends between, perhaps quoted or in brackets. */
export const splitList = (text: string) =>
  text
    .trim()
    .replace(/^\[(?=\s*["'a-z])(.*)\]$/s, '$1')
    .split(/[\s,;"']+/)
    .filter(Boolean);
