// Loaded only when a request goes through a proxy.
import type { Agent, AgentOptions, ClientRequest } from 'node:http';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate, type SecureContext } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SECOND } from '../units.ts';
import type { ChosenProxy } from './proxy.ts';

const TUNNEL_TIMEOUT = 10 * SECOND;

type Options = AgentOptions & { secureContext?: SecureContext };
type Destination = Parameters<HttpsProxyAgent<string>['connect']>[1];

/** TLS to the destination, inside a CONNECT. */
class TunnelAgent extends HttpsProxyAgent<string> {
  readonly #secureContext?: SecureContext;

  constructor({ url, login }: ChosenProxy, options: Options) {
    super(url, { ...options, headers: login });
    this.#secureContext = options.secureContext;
  }

  /** The library would guess this from the call stack, and guess wrong for a request that waited in the queue. */
  override isSecureEndpoint(): boolean {
    return true;
  }

  override async connect(request: ClientRequest, destination: Destination) {
    let proxyStatus = 0;
    request.once('proxyConnect', ({ statusCode }) => {
      proxyStatus = statusCode;
    });
    // The library would wait for a silent proxy for ever. It reads these options before its first `await`.
    const silence = new AbortController();
    const timer = setTimeout(() => silence.abort(), TUNNEL_TIMEOUT);
    Object.assign(this.connectOpts, { signal: silence.signal });
    const tls = {
      secureContext: this.#secureContext,
      // For an IP address, Node would look for the proxy's name in the certificate.
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        checkServerIdentity(destination.host ?? '', certificate),
    };
    try {
      const socket = await super.connect(request, { ...destination, ...tls });
      if (proxyStatus === 200) return socket;
      // The library would pass the proxy's answer off as the destination's.
      socket.destroy();
      throw Object.assign(new Error(`HTTP ${proxyStatus} for a tunnel`), { proxyStatus });
    } catch (cause) {
      throw silence.signal.aborted ? new Error('no tunnel in time') : cause;
    } finally {
      clearTimeout(timer);
    }
  }
}

export function proxyAgent(protocol: string, proxy: ChosenProxy, options: Options): Agent {
  if (protocol === 'https:') return new TunnelAgent(proxy, options);
  const { hostname } = proxy.url;
  const servername = isIP(hostname) || hostname.startsWith('[') ? undefined : hostname;
  const forwarding = { ...options, servername, headers: proxy.login };
  return new HttpProxyAgent<string>(proxy.url, forwarding);
}
