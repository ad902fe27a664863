// Asks whether etcd runs behind a peer URL. It sends nothing secret.
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { withTimeout } from '../core/async.ts';
import { messageOf } from '../core/errors.ts';
import { SECOND } from '../core/units.ts';

const PATIENCE = 2 * SECOND;

const membersSchema = z.array(
  z.object({
    id: z.string().transform((id) => BigInt(id).toString(16)),
    peerURLs: z.array(z.string()),
    /** A member that has been added, and has not yet started, has none. */
    name: z.string().optional(),
    /** A member announces these when it first takes part in its cluster. */
    clientURLs: z.array(z.string()).nullish(),
  }),
);

export interface PeerCertificate {
  cert: Buffer;
  key: Buffer;
}

/** A port that wants a certificate, and gets none, shows that it is live and tells nothing more. */
export interface LivePeer {
  url: string;
  clusterId?: string;
  members?: z.infer<typeof membersSchema>;
}

async function readMembers(response: IncomingMessage): Promise<LivePeer['members']> {
  try {
    // The ids have 64 bits, which JSON.parse would round.
    const json = (await text(response)).replace(/"id":(\d+)/g, '"id":"$1"');
    return membersSchema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Undefined proves nothing: the member may be down, frozen or cut off. An open port alone may be only a proxy's. */
export function probePeer(
  url: string,
  signal: AbortSignal,
  certificate?: PeerCertificate,
): Promise<LivePeer | undefined> {
  return new Promise((resolve) => {
    const get = url.startsWith('https:') ? httpsGet : httpGet;
    // The server's certificate is not checked, since no answer is trusted with more than holding a member back.
    const request = get(new URL('/members', url), {
      ...certificate,
      agent: false,
      rejectUnauthorized: false,
      signal: withTimeout(signal, PATIENCE),
    });
    let spokeTls = false;
    request.on('socket', (socket) =>
      socket.once('secureConnect', () => {
        spokeTls = true;
      }),
    );
    request.on('error', (error) => {
      // Before TLS 1.3, the alert about the missing certificate comes within the handshake.
      const isLive = spokeTls || messageOf(error).includes('SSL alert number');
      resolve(isLive ? { url } : undefined);
    });
    request.on('response', async (response) => {
      const clusterId = response.headers['x-etcd-cluster-id'];
      const members = await readMembers(response);
      resolve(typeof clusterId === 'string' ? { url, clusterId, members } : undefined);
    });
  });
}
