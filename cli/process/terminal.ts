import { styleText } from 'node:util';
import { hideAgeKeys } from '../../shared/core/redact.ts';
import type { Progress, Reporter } from '../../shared/core/reporter.ts';
import { printable } from '../../shared/core/text.ts';
import { formatBytes, formatDuration, SECOND } from '../../shared/core/units.ts';
import { pasteable } from './pasteable.ts';

const { stderr, stdout, env } = process;

const isTerminal = (stream: NodeJS.WriteStream) => stream.isTTY && env.TERM !== 'dumb';

export const paint = (
  colour: 'red' | 'green' | 'yellow' | 'bold' | 'dim',
  text: string,
  stream: NodeJS.WriteStream = stdout,
) => (isTerminal(stream) && !env.NO_COLOR ? styleText(colour, text, { validateStream: false }) : text);

/** Aligned columns. The first row is the heading. */
export function table(rows: (string | number | undefined)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(cell.length, widths[column] ?? 0);
  }
  const [heading = '', ...body] = cells.map((row) => {
    const padded = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    return padded.join('  ').trimEnd();
  });
  return [paint('bold', heading), ...body].join('\n');
}

export const ago = (time: string) => `${formatDuration(Date.now() - Date.parse(time))} ago`;

const CLEAR_LINE = '\r\x1b[K';

export function say(line: string): void {
  stderr.write(`${isTerminal(stderr) ? CLEAR_LINE : ''}${hideAgeKeys(line)}\n`);
}

const REDRAW_MS = 100;
const LOG_EVERY_MS = 5 * SECOND;
const MAX_BAR_WIDTH = 24;

function drawBar(label: string, fraction: number, figures: string): void {
  // Two spaces surround the bar, and the last column stays free so that the line does not wrap.
  const room = (stderr.columns || 80) - label.length - figures.length - 3;
  const width = Math.max(0, Math.min(MAX_BAR_WIDTH, room));
  const bar = '█'.repeat(Math.floor(fraction * width)).padEnd(width, '░');
  stderr.write(`${CLEAR_LINE}${label} ${bar} ${figures}`);
}

/** A bar on a terminal; elsewhere a plain line now and then. */
function progress(label: string, total: number): Progress {
  const started = Date.now();
  const interval = isTerminal(stderr) ? REDRAW_MS : LOG_EVERY_MS;
  let bytes = 0;
  // A bar appears at once, and a log line only after the first interval.
  let shown = isTerminal(stderr) ? 0 : started;
  let ended = false;
  const rate = () => (bytes / Math.max(1, Date.now() - started)) * SECOND;
  return {
    advance(more) {
      bytes += more;
      if (ended || Date.now() - shown < interval) return;
      shown = Date.now();
      const left = formatDuration(((total - bytes) / rate()) * SECOND);
      const figures = `${Math.floor((bytes / total) * 100)}% of ${formatBytes(total)}, ${formatBytes(rate())}/s, ${left} left`;
      if (isTerminal(stderr)) drawBar(label, bytes / total, figures);
      else say(`${label}: ${figures}`);
    },
    done() {
      if (!ended)
        say(`${label}: ${formatBytes(bytes)} in ${formatDuration(Date.now() - started)}, ${formatBytes(rate())}/s`);
      ended = true;
    },
  };
}

export const reporter: Reporter = {
  info: (message) => say(printable(pasteable(message))),
  warn: (message) => say(`${paint('yellow', 'warning:', stderr)} ${printable(pasteable(message))}`),
  progress,
};

/** JSON leaves C1 controls as they are, and terminals obey those. */
export const toJson = (value: unknown, indent?: number) =>
  JSON.stringify(value, null, indent).replace(
    /[\x7f-\x9f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );
