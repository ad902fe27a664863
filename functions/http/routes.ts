import { open } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { collect, inParallel } from '../../shared/core/async.ts';
import { LifeboatError, usage } from '../../shared/core/errors.ts';
import { withFile, withScratch } from '../../shared/core/files.ts';
import { formatBytes, isoTime } from '../../shared/core/units.ts';
import { parseTime } from '../../shared/history/locate.ts';
import { locateInStore } from '../../shared/history/locate-in-store.ts';
import { openResets } from '../../shared/history/resets.ts';
import { resolve } from '../../shared/history/resolve.ts';
import { storeSource } from '../../shared/history/store-source.ts';
import { decimal } from '../../shared/model/document.ts';
import { freshness, staleError } from '../../shared/model/freshness.ts';
import { ID_PATTERN } from '../../shared/model/ids.ts';
import { type JournalEntry, parseJournalName } from '../../shared/model/journal-entries.ts';
import { toListed } from '../../shared/model/marks.ts';
import { download } from '../../shared/points/download.ts';
import { readIndex } from '../../shared/store/checkpoints.ts';
import { lastOwnBackup } from '../../shared/store/latest.ts';
import type { Store } from '../../shared/store/store.ts';
import { logger, settings } from '../runtime.ts';
import { describeRequest, type HttpEvent, type HttpResponse, json, readQuery, respond } from './messages.ts';

/** Lambda streams at most 200 MB, headers included. */
const MAX_STREAMED = 199_000_000;

/** Keeps the header that names them short. */
const MAX_PASSED_OVER = 20;

const DEFAULT_LINK_SECONDS = 15 * 60;
const MAX_LINK_SECONDS = 12 * 60 * 60;

const noQuery = z.strictObject({});
const whole = (min: number, max: number) => z.coerce.number().int().min(min).max(max);
const pageQuery = z.strictObject({ limit: whole(1, 1000).default(100), next: z.string().regex(ID_PATTERN).optional() });
const linkQuery = z.strictObject({ expires: whole(1, MAX_LINK_SECONDS).default(DEFAULT_LINK_SECONDS) });

const journalQuery = pageQuery.extend({
  next: z
    .string()
    .regex(/^[\w.-]+$/)
    .optional(),
});
const replayQuery = linkQuery.extend({
  revision: decimal.transform(BigInt).optional(),
  time: z
    .string()
    .transform((text) => parseTime(text))
    .optional(),
  timeline: z.string().optional(),
  base: z.string().optional(),
});

const entryView = ({ name, kind, timeline, size, time, from, to }: JournalEntry) => ({
  name,
  kind,
  timeline,
  size,
  time: isoTime(time),
  from: String(from),
  to: String(to),
});

async function page<T, V>(
  source: AsyncIterable<T> | T[],
  limit: number,
  view: (item: T) => V,
  cursor: (item: V) => string,
) {
  const found = Array.isArray(source) ? source : await collect(source, limit + 1);
  const items = found.slice(0, limit).map(view);
  const hasMore = found.length > limit;
  const last = items.at(-1);
  return json({ items, next: hasMore && last ? cursor(last) : null });
}

async function snapshotOf(store: Store, event: HttpEvent) {
  const { manifest, passedOver } = await resolve(store, event.pathParameters?.id ?? '');
  const headers: Record<string, string> = {
    'Lifeboat-Snapshot-Id': manifest.id,
    ...(manifest.sha256 && { 'Lifeboat-Snapshot-Sha256': manifest.sha256 }),
  };
  const passedOverIds = passedOver.slice(0, MAX_PASSED_OVER).map(({ id }) => id);
  if (passedOverIds.length > 0) headers['Lifeboat-Passed-Over'] = passedOverIds.join(', ');
  return { manifest, headers };
}

/** A snapshot holds every Kubernetes Secret, so each way to its content is logged with its caller. */
const audit = (
  event: HttpEvent,
  access: 'download' | 'link' | 'replay',
  snapshotId: string,
  expiresInSeconds?: number,
) =>
  logger.info('A snapshot was handed out.', { audit: access, snapshotId, expiresInSeconds, ...describeRequest(event) });

export const routes: Record<string, (store: Store, event: HttpEvent) => Promise<HttpResponse>> = {
  async '/v1/snapshots'(store, event) {
    const { limit, next } = readQuery(event, pageQuery);
    return page(store.entries({ before: next, readAhead: true }), limit, toListed, ({ id }) => id);
  },

  async '/v1/snapshots/{id}'(store, event) {
    readQuery(event, noQuery);
    const { manifest, headers } = await snapshotOf(store, event);
    return json(manifest, headers);
  },

  async '/v1/snapshots/{id}/db'(store, event) {
    readQuery(event, noQuery);
    const { manifest, headers } = await snapshotOf(store, event);
    if (manifest.encryption) {
      const message = `Snapshot ${manifest.id} is encrypted, and this endpoint holds no secret key.`;
      const hint = `Download /v1/snapshots/${manifest.id}/url and pipe it through \`age -d -i KEY | zstd -d\`, or run \`lifeboat fetch --url … --identity KEY\`.`;
      throw new LifeboatError('encrypted', message, hint, { details: manifest.encryption });
    }
    if (manifest.size > MAX_STREAMED) {
      const message = `The snapshot has ${formatBytes(manifest.size)}, more than Lambda can stream.`;
      throw new LifeboatError('too-large', message, `Use /v1/snapshots/${manifest.id}/url.`);
    }
    // Verified whole before the status is sent. The open handle outlives the file's name.
    const { verified, sha256 } = await withScratch(async (dir) => {
      const path = join(dir, 'snapshot.db');
      const hash = await withFile(path, 'wx', (file) => download(storeSource(store), manifest, file));
      return { verified: await open(path), sha256: hash };
    });
    audit(event, 'download', manifest.id);
    return respond('application/octet-stream', verified.createReadStream(), {
      ...headers,
      'Content-Length': String(manifest.size),
      'Content-Disposition': `attachment; filename="${manifest.id}.db"`,
      'Repr-Digest': `sha-256=:${Buffer.from(sha256, 'hex').toString('base64')}:`,
    });
  },

  async '/v1/snapshots/{id}/url'(store, event) {
    const { expires } = readQuery(event, linkQuery);
    const { manifest, headers } = await snapshotOf(store, event);
    const link = await store.archive.link(manifest, expires);
    audit(event, 'link', manifest.id, expires);
    return respond('text/plain', link, headers);
  },

  async '/v1/replay'(store, event) {
    const { expires, base: id, ...target } = readQuery(event, replayQuery);
    if (target.revision === undefined && target.time === undefined)
      throw usage('The query names no point.', 'Give revision or time.');
    const { base, revision, asOf, revisionDigest = null, segments } = await locateInStore(store, { ...target, id });
    const url = await store.archive.link(base, expires);
    const linked = await inParallel(segments, async (entry) => ({
      ...entryView(entry),
      url: await store.journal.link(entry, expires),
    }));
    audit(event, 'replay', base.id, expires);
    return json({
      base,
      url,
      revision: String(revision),
      asOf: asOf ? isoTime(asOf) : null,
      revisionDigest,
      segments: linked,
    });
  },

  async '/v1/journal'(store, event) {
    const { limit, next } = readQuery(event, journalQuery);
    return page(store.journal.oldestFirst(next), limit, entryView, ({ name }) => name);
  },

  async '/v1/journal/{index}'(store, event) {
    const { limit, next = '' } = readQuery(event, journalQuery);
    const index = parseJournalName(event.pathParameters?.index ?? '', 0);
    if (index?.since === undefined)
      throw usage('That is not the name of an index.', 'Give one from /v1/journal that ends in .index.json.zst.');
    const later = (await readIndex(store.journal, index)).filter(({ name }) => name > next);
    return page(later, limit, entryView, ({ name }) => name);
  },

  async '/v1/recipients'(store, event) {
    readQuery(event, noQuery);
    return json({ sets: await store.recipients.sets() });
  },

  async '/v1/resets'(store, event) {
    readQuery(event, noQuery);
    return json({ items: await openResets(store) });
  },

  async '/v1/runs'(store, event) {
    const { limit, next } = readQuery(event, pageQuery);
    return page(
      store.runs.newestFirst(next),
      limit,
      (run) => run,
      ({ id }) => id,
    );
  },

  async '/v1/health'(store, event) {
    readQuery(event, noQuery);
    const newest = await lastOwnBackup(store);
    const state = freshness(newest, settings.duration('maxAge'));
    if (!newest || !state.fresh) throw staleError(store.root, state);
    await store.archive.requireObject(newest);
    return json(state);
  },
};
