// The lines of `status` that say which keys the backups need.
import { plural } from '../../shared/core/text.ts';
import type { KeyNeed } from '../../shared/jobs/inspect/encryption-status.ts';
import type { Status } from '../../shared/jobs/inspect/status.ts';
import { paint } from '../process/terminal.ts';

function describeCounts({ snapshots, segments, kits = 0 }: { snapshots: number; segments: number; kits?: number }) {
  const counts = { snapshot: snapshots, 'journal file': segments, kit: kits };
  const present = Object.entries(counts).filter(([, count]) => count);
  return present.map(([noun, count]) => plural(count, noun)).join(', ');
}

function describeNeed(need: KeyNeed): string {
  const recipients = need.recipients.join(' or ') || 'recipients that are no longer on record';
  return `encrypted: ${describeCounts(need)}, ${need.oldest} to ${need.newest}; keep the identity of ${recipients}`;
}

export function describeEncryption({ encryption }: Status): string[] {
  if (!encryption) return [];
  const lines = encryption.needs.map(describeNeed);
  const unencrypted = describeCounts(encryption.unencrypted);
  if (unencrypted) lines.push(`${paint('yellow', 'not encrypted:')} ${unencrypted}`);
  if (encryption.lastDrill === 'stored-bytes') {
    lines.push(
      `${paint('yellow', 'drill:')} it checked only the stored bytes, for want of an identity. \`lifeboat verify --identity FILE\` proves that a backup opens.`,
    );
  }
  return lines;
}
