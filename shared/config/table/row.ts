/** What a value looks like. file-schema.ts says how each is written in JSON. */
export type SettingType =
  | 'text'
  | 'login'
  | 'secretId'
  | 'path'
  | 'paths'
  | 'list'
  | 'tags'
  | 'count'
  | 'size'
  | 'duration'
  | 'schedule'
  | 'address'
  | 'switch'
  | 'goSwitch'
  | 'journal'
  | 'json';

/** The agent's file, which every command can read, or the root app's lifeboat.json. */
export type FileKind = 'agent' | 'app';

export interface Row {
  variable?: string;
  type: SettingType;
  /** What the help calls the flag's value, if that is not the type. */
  placeholder?: string;
  /** Written as a user would write it. */
  default?: string;
  /** The file in which it may stand. */
  file?: FileKind | 'both';
  help: string;
}

export type Rows = Record<string, Row>;

export const isSwitch = ({ type }: Row) => type === 'switch' || type === 'goSwitch' || type === 'journal';
