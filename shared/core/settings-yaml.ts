// Parses a YAML file of settings, in a time that no content can make long.
import { CST, type Document, isScalar, Lexer, LineCounter, parseDocument, visit } from 'yaml';

/**
 * docs/reference/cli.md states both.
 * The parser's time and memory grow with the tokens, and each alias searches them all.
 */
const MAX_TOKENS = 100_000;
const MAX_ALIASES = 100;

/** The lexer alone is quick, and holds nothing. */
function excessIn(text: string): string | undefined {
  let tokens = 0;
  let aliases = 0;
  for (const token of new Lexer().lex(text)) {
    if (++tokens > MAX_TOKENS) return `is above the limit of ${MAX_TOKENS} YAML tokens`;
    if (CST.tokenType(token) === 'alias' && ++aliases > MAX_ALIASES)
      return `is above the limit of ${MAX_ALIASES} YAML aliases`;
  }
}

/** Where a mapping repeats a key, as an offset in the text. */
function repeatedKeyIn(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key) || key.source === '<<') continue;
        if (seen.has(key.value)) offset ??= key.range?.[0];
        seen.add(key.value);
      }
    },
  });
  return offset;
}

/**
 * `refuse` gets a clause such as "is not valid YAML". The parser's own words quote the file, which may hold secrets.
 * `firstOnly` is for a file whose real reader passes over a second document, as etcd, the kubelet and the API server do.
 */
export function parseSettingsYaml(text: string, refuse: (fault: string) => Error, { firstOnly = false } = {}): unknown {
  const excess = excessIn(text);
  if (excess) throw refuse(excess);

  const lineCounter = new LineCounter();
  let offset: number | undefined;
  // The parser makes an `Error` for every token that is wrong, and most of that cost is the stack.
  const { stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = 0;
    // Each of `uniqueKeys` and `prettyErrors` takes time in the square of the file's size.
    const options = { uniqueKeys: false, prettyErrors: false, stringKeys: true, merge: true, lineCounter };
    const document = parseDocument(text, { ...options, logLevel: 'error' });
    const error = document.errors.find(({ code }) => !firstOnly || code !== 'MULTIPLE_DOCS');
    offset = error?.pos[0] ?? repeatedKeyIn(document);
    if (offset === undefined) return document.toJS();
  } catch {
    throw refuse('has a YAML alias that cannot be resolved, or is nested too deeply');
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  throw refuse(`is not valid YAML, at line ${lineCounter.linePos(offset).line}`);
}
