// Objects as YAML that kubectl reads back exactly, and that cannot drive a terminal.
import { Document, Scalar, visit } from 'yaml';

/** Control and direction-changing characters, but for tabs and line ends. YAML forbids most of them, unless escaped. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029\ufffe\uffff]/gu;
/** Go reads these as numbers, though no version of YAML does. */
const GO_NUMBER = /^[-+]?(0[box][\da-f_]+|[\d_]*\.?[\d_]+e[-+]?[\d_]+)$/i;

function toEscape(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  return hex.length > 4 ? `\\U${hex.padStart(8, '0')}` : `\\u${hex.padStart(4, '0')}`;
}

export function toYaml(value: unknown): string {
  // kubectl reads YAML 1.1, in which a bare `no` or `on` is a boolean.
  const document = new Document(value, { compat: 'yaml-1.1', sortMapEntries: true, aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== 'string') return;
      // Escapes mean something only between double quotes.
      if (scalar.value.search(UNPRINTABLE) >= 0 || GO_NUMBER.test(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const text = document.toString({ indentSeq: false, lineWidth: 0, doubleQuotedAsJSON: true });
  return text.replace(UNPRINTABLE, toEscape);
}
