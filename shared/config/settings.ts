import * as z from 'zod';
import { errno, LifeboatError, usage } from '../core/errors.ts';
import type { Reporter } from '../core/reporter.ts';
import { CERTIFICATES_LIMIT, readSettingsFile } from '../core/settings-file.ts';
import { splitList } from '../core/text.ts';
import { LONGEST_TIMER, parseDuration, parseQuota } from '../core/units.ts';
import { hostPort, parseEndpoints, parseTags } from '../etcd/endpoints.ts';
import type { EtcdSettings } from '../etcd/etcd-access.ts';
import { DEFAULT_RESET_RULE, type ResetRule } from '../model/reset.ts';
import { over, resolveSetting } from './precedence.ts';
import { rowOf, SETTINGS } from './table/all-rows.ts';
import {
  DISCOVERY_DETAILS,
  ETCD_LOCATORS,
  flagOf,
  retentionWarnings,
  type SettingName,
  type SettingValues,
} from './variables.ts';

const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/)
  .transform(Number);

/** Anything longer is taken for a file's content. */
export const MAX_PATH_LENGTH = 255;

function readPemFile(path: string): string {
  // A value that is no path may be the key itself, and must not be echoed.
  if (path.includes('-----BEGIN') || path.length > MAX_PATH_LENGTH) {
    throw usage('This takes the path of a file, not its content.', 'Save the PEM to a file.');
  }
  const orElse = (error: unknown) => {
    const hint = "Check the path. kubeadm's keys are readable only by root.";
    throw usage(`Cannot read ${path} (${errno(error)}).`, hint, error);
  };
  // An empty file must be refused as such, and not taken for an unset value.
  return readSettingsFile(path, { limit: CERTIFICATES_LIMIT, orElse }) || '\n';
}

/** A gRPC header can hold no other characters. */
function checkToken(text: string): string {
  if (/^[!-~]+$/.test(text)) return text;
  throw usage('This is not a token.', 'Give the token that etcd issued, on one line.');
}

/** Go also spells a boolean `t` or `f`. */
const goBoolean = z.stringbool({ truthy: ['true', 't', '1'], falsy: ['false', 'f', '0'] });

function describeWay({ endpoints, srv, ec2 }: EtcdSettings): string {
  const places = endpoints.map(({ host, port, socket }) => socket ?? hostPort(host, port));
  if (srv) places.push(`the SRV records of ${srv.domain}`);
  if (ec2) {
    const tags = Object.entries(ec2.tags).map((pair) => pair.join('='));
    places.push(`the EC2 instances with ${tags.join(' and ')}`);
  }
  return places.join(', ') || 'no address';
}

/** The stack that a command works on. */
export interface StackInUse {
  name: string;
  /** How its functions find etcd. Not every stack tells. */
  etcd?: SettingValues;
  /** Told which etcd was chosen. */
  report: Reporter;
}

/** Reads each setting from its flag, or else from the environment. An empty value is unset. */
export class Settings {
  readonly #flags: SettingValues;
  readonly #stack?: StackInUse;
  #etcdForStack?: EtcdSettings;

  constructor(flags: SettingValues = {}, stack?: StackInUse) {
    this.#flags = flags;
    this.#stack = stack;
  }

  isFlag(name: SettingName): boolean {
    return Boolean(this.#flags[name]);
  }

  text(name: SettingName): string | undefined {
    return resolveSetting(name, this.#flags);
  }

  count(name: SettingName): number | undefined {
    return this.parsed(name, (text) => this.#check(wholeNumber, text, 'a whole number'));
  }

  isOn(name: SettingName): boolean {
    return this.parsed(name, (text) => this.#check(z.stringbool(), text, 'true or false')) ?? false;
  }

  duration(name: SettingName): number | undefined {
    return this.parsed(name, parseDuration);
  }

  list<T>(name: SettingName, parse: (items: string[]) => T): T | undefined {
    return this.parsed(name, (text) => parse(splitList(text)));
  }

  /** Names the flag or variable in whatever `parse` complains of. */
  parsed<T>(name: SettingName, parse: (text: string) => T): T | undefined {
    const text = this.text(name);
    if (text === undefined) return;
    try {
      return parse(text);
    } catch (error) {
      if (!(error instanceof LifeboatError)) throw error;
      throw usage(`${this.#sourceOf(name)}: ${error.message}`, error.hint, error);
    }
  }

  retentionWarnings(): string[] {
    return retentionWarnings((name) => ({ text: this.text(name), source: this.#sourceOf(name) }));
  }

  /** Whether a flag or a variable says where etcd is. */
  get locatesEtcd(): boolean {
    return ETCD_LOCATORS.some((name) => this.text(name));
  }

  /** With a stack, this never gives the default endpoint: whatever listens there may be another cluster. */
  etcd(): EtcdSettings {
    const stack = this.#stack;
    if (!stack) return this.#readEtcd();
    this.#etcdForStack ??= this.locatesEtcd ? this.#etcdInPlaceOf(stack) : this.#etcdOf(stack);
    return this.#etcdForStack;
  }

  #etcdInPlaceOf(stack: StackInUse): EtcdSettings {
    const etcd = this.#readEtcd();
    const given = ETCD_LOCATORS.filter((name) => this.text(name));
    const sources = given.map((name) => this.#sourceOf(name)).join(' and ');
    const using = `Using etcd at ${describeWay(etcd)}, from ${sources}`;
    // A variable may be left over from work on another cluster.
    const isSurprise = given.some((name) => stack.etcd && !this.isFlag(name) && this.text(name) !== stack.etcd[name]);
    if (isSurprise) stack.report.warn(`${using}. That is not how the stack ${stack.name} finds its cluster.`);
    else stack.report.info(`${using}.`);
    return etcd;
  }

  #etcdOf(stack: StackInUse): EtcdSettings {
    const detail = DISCOVERY_DETAILS.find((name) => this.isFlag(name));
    if (detail) {
      throw usage(
        `${flagOf(detail)} cannot be combined with the stack's way of finding etcd.`,
        'Leave it out, or give the whole discovery by flags.',
      );
    }
    // `false` keeps a variable from adding to the stack's discovery.
    const values: SettingValues = { discoverySrvName: false, discoveryPort: false, ...stack.etcd };
    const settings = new Settings(over(this.#flags, values));
    if (!settings.locatesEtcd) {
      throw usage(
        `The outputs of the stack ${stack.name} do not say where its etcd is.`,
        "Give --endpoints, with the address of each of that cluster's members.",
      );
    }
    const etcd = settings.etcd();
    stack.report.info(`Using etcd at ${describeWay(etcd)}, from the stack ${stack.name}.`);
    return etcd;
  }

  #readEtcd(): EtcdSettings {
    const domain = this.text('discoverySrv');
    const ec2 = this.#ec2Discovery();
    const defaultEndpoints = domain || ec2 || this.#stack ? [] : parseEndpoints(SETTINGS.endpoints.default);
    const insecure = this.#etcdctlSwitch('insecureDiscovery');
    return {
      endpoints: this.parsed('endpoints', parseEndpoints) ?? defaultEndpoints,
      srv: domain ? { domain, name: this.text('discoverySrvName'), insecure } : undefined,
      ec2,
      credentials: {
        cacert: this.parsed('cacert', readPemFile),
        cert: this.parsed('cert', readPemFile),
        key: this.parsed('key', readPemFile),
        user: this.text('user'),
        password: this.text('password'),
        serverName: this.text('serverName'),
      },
      secret: this.text('secret'),
      token: this.parsed('authJwtToken', checkToken),
      preferTls: this.#etcdctlSwitch('insecureTransport') === false,
      skipTlsVerify: this.#etcdctlSwitch('insecureSkipTlsVerify'),
      keepalive: this.#keepalive(),
      dnsServers: this.parsed('dnsServers', splitList),
      quota: this.parsed('quota', parseQuota),
      dialTimeout: this.#timeout('dialTimeout'),
      commandTimeout: this.#timeout('commandTimeout'),
      idleTimeout: this.#timeout('idleTimeout'),
    };
  }

  resetRule(): ResetRule {
    return {
      minKeys: this.count('resetMinKeys') ?? DEFAULT_RESET_RULE.minKeys,
      dropPercent: this.count('resetDropPercent') ?? DEFAULT_RESET_RULE.dropPercent,
    };
  }

  /** 0 also means the default. One of years means "never", and the longest timer serves for that. */
  #timeout(name: Extract<SettingName, `${string}Timeout`>): number {
    return Math.min(this.duration(name) || parseDuration(SETTINGS[name].default), LONGEST_TIMER);
  }

  #etcdctlSwitch(name: SettingName): boolean | undefined {
    return this.parsed(name, (text) => this.#check(goBoolean, text, 'true or false'));
  }

  #keepalive(): EtcdSettings['keepalive'] {
    const time = this.duration('keepaliveTime');
    const timeout = this.#timeout('keepaliveTimeout');
    return time ? { time: Math.min(time, LONGEST_TIMER), timeout } : undefined;
  }

  #ec2Discovery(): EtcdSettings['ec2'] {
    const tags = { ...this.parsed('discoveryTags', parseTags) };
    const group = this.text('discoveryAsg');
    if (group) tags['aws:autoscaling:groupName'] = group;
    if (Object.keys(tags).length === 0) return;
    return { tags, port: this.count('discoveryPort') ?? Number(SETTINGS.discoveryPort.default) };
  }

  #check<T>(schema: z.ZodType<T>, text: string, expected: string): T {
    const result = schema.safeParse(text);
    if (!result.success) throw usage(`"${text}" is not ${expected}.`, `Give ${expected}.`);
    return result.data;
  }

  #sourceOf(name: SettingName): string {
    const { variable } = rowOf(name);
    return variable && !this.isFlag(name) ? variable : flagOf(name);
  }
}
