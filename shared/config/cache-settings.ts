import { statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { parseBytes, parseDuration } from '../core/units.ts';
import type { Settings } from './settings.ts';
import { SETTINGS } from './table/all-rows.ts';

export interface CacheSettings {
  dir: string;
  /** Whether the user chose `dir`. Only then does it take copies that need no identity to be read. */
  isNamed: boolean;
  maxBytes: number;
  maxAge: number;
}

/** Under sudo, HOME may be the caller's, and root must leave nothing there. */
function isOwn(path: string): boolean {
  try {
    return statSync(path).uid === process.geteuid?.();
  } catch {
    return false;
  }
}

export function defaultCacheDir(): string | undefined {
  const { XDG_CACHE_HOME = '', HOME = '' } = process.env;
  if (isAbsolute(XDG_CACHE_HOME)) return join(XDG_CACHE_HOME, 'lifeboat');
  return isAbsolute(HOME) && isOwn(HOME) ? join(HOME, '.cache', 'lifeboat') : undefined;
}

/** Undefined if the cache is off, or has no place. */
export function cacheSettings(settings: Settings): CacheSettings | undefined {
  if (settings.isOn('noCache')) return undefined;
  const maxBytes = settings.parsed('cacheSize', parseBytes) ?? parseBytes(SETTINGS.cacheSize.default);
  const maxAge = settings.duration('cacheMaxAge') ?? parseDuration(SETTINGS.cacheMaxAge.default);
  const named = settings.text('cacheDir');
  const dir = named ?? defaultCacheDir();
  return dir ? { dir: resolve(dir), isNamed: named !== undefined, maxBytes, maxAge } : undefined;
}
