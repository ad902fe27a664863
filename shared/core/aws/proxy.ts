// Which proxy the variables choose for a URL.
// `proxy-from-env` is not used: NO_PROXY must take ranges of addresses, and a name must cover its subdomains.
import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { usage } from '../errors.ts';

export interface ChosenProxy {
  /** Without its login, so that it may be shown. */
  url: URL;
  variable: string;
  /** The headers that log in. */
  login: Record<string, string>;
}

/** The lower-case variable wins, even when it is empty. */
function readVariable(lowerCase: string): { variable: string; value: string } {
  const variable = process.env[lowerCase] === undefined ? lowerCase.toUpperCase() : lowerCase;
  return { variable, value: process.env[variable]?.trim() ?? '' };
}

const withoutBrackets = (host: string) => host.replace(/^\[(.*)\]$/, '$1');

function isInSubnet(address: string, subnet: string): boolean {
  const [, network = '', bits] = subnet.match(/^(.+)\/(\d+)$/) ?? [];
  const version = isIP(address);
  if (!version || isIP(network) !== version || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}

function isExempt(url: URL, entry: string): boolean {
  if (entry === '*') return true;
  const host = withoutBrackets(url.hostname);
  if (isInSubnet(host, entry)) return true;
  const suffix = withoutBrackets(entry.replace(/^\*?\.+/, ''));
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  return [host, `${url.hostname}:${port}`].some((name) => name === suffix || name.endsWith(`.${suffix}`));
}

function parseProxy(variable: string, text: string): ChosenProxy {
  // The login is cut off before parsing, since a `/` or `#` in a password would make part of it the host.
  const [, scheme = 'http', login, address] = text.match(/^(?:([a-z][a-z\d]*):\/\/|\/\/)?(?:(.*)@)?(.*)$/is) ?? [];
  const url = `${scheme}://${address}`;
  if (!/^https?$/i.test(scheme) || !URL.canParse(url)) {
    throw usage(
      `${variable} is not the URL of an HTTP proxy.`,
      'Write it as http://[user:password@]host:port. SOCKS is not supported.',
    );
  }
  if (!login) return { url: new URL(url), variable, login: {} };
  const userAndPassword = percentDecode(login.includes(':') ? login : `${login}:`);
  const authorization = `Basic ${Buffer.from(userAndPassword).toString('base64')}`;
  return { url: new URL(url), variable, login: { 'Proxy-Authorization': authorization } };
}

export function proxyFor(url: URL): ChosenProxy | undefined {
  const { variable, value } = readVariable(url.protocol === 'https:' ? 'https_proxy' : 'http_proxy');
  if (!value) return;
  const exemptions = readVariable('no_proxy')
    .value.toLowerCase()
    .split(/[\s,]+/);
  if (exemptions.some((entry) => entry && isExempt(url, entry))) return;
  return parseProxy(variable, value);
}

export const describeProxy = ({ url, variable }: ChosenProxy) => `the proxy ${url.origin} (${variable})`;
