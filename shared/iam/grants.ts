// What a role may do in the store. The construct's grants and `lifeboat policy` are both made of these.
import {
  FOLDERS,
  PARTITIONS,
  type Partition,
  partitionKey,
  RECOVERY_FOLDER,
  SCRATCH_PREFIX,
} from '../model/location.ts';

type Folder = (typeof FOLDERS)[number] | typeof RECOVERY_FOLDER;
type RowAction = 'GetItem' | 'Query' | 'PutItem' | 'UpdateItem' | 'DeleteItem';

export interface Statement {
  Effect: 'Allow' | 'Deny';
  Action: string[];
  Resource: string[];
  Condition?: Record<string, Record<string, string | string[]>>;
}

/** In the construct, the ARNs and the region may be known only at deploy. So they are joined here, and never parsed. */
export interface GrantedStore {
  region: string;
  bucketArn: string;
  bucketKeyArn?: string;
  tableArn?: string;
  tableKeyArn?: string;
  /** Whether the bucket's lifecycle rule frees pruned space. Then nobody needs the right to destroy a backup's version. */
  freesItself: boolean;
}

/**
 * `kits` is no reserved name, so `<root>/kits/*` may hold another cluster. These are a kit's two objects. Each `?` stands
 * for one character of its id, and no key of another cluster is that short.
 */
const KIT_ID = 'kits/????????T?????????Z-????????';
const KIT_OBJECTS = ['json', 'tar.age'].map((ending) => `${KIT_ID}.${ending}`);

/** Where a store with no table keeps locks and runs. `state` is no reserved name either, so its folders are named. */
const RUN_BOOK = ['state/locks/*', 'state/notes/*', 'state/runs/*'];

const DOCTORS_OBJECTS = [`${SCRATCH_PREFIX}*`];

const inside = (folders: readonly Folder[]) => folders.map((folder) => `${folder}/*`);

/** Each method hands its statements to `add`. All but `surveyClusters` name only one cluster's folders or partitions. */
export class Grants {
  readonly #store: GrantedStore;
  readonly #root: string;
  readonly #add: (statement: Statement) => void;

  constructor(store: GrantedStore, root: string, add: (statement: Statement) => void) {
    this.#store = store;
    this.#root = root;
    this.#add = add;
  }

  read(): this {
    this.#objects(['s3:GetObject'], inside(FOLDERS));
    this.#list('s3:ListBucket', inside(FOLDERS));
    this.#readKits();
    this.useKey('dynamodb', this.#store.tableKeyArn, ['kms:Decrypt']);
    return this.rows(['GetItem', 'Query'], PARTITIONS);
  }

  write(...folders: Folder[]): this {
    this.#objects(['s3:PutObject', 's3:AbortMultipartUpload'], inside(folders));
    this.#onlyCreate(['*']);
    return this.rows(['PutItem', 'UpdateItem'], PARTITIONS);
  }

  agreeOnRecovery(): this {
    this.#objects(['s3:PutObject'], inside([RECOVERY_FOLDER]));
    this.#onlyCreate(inside([RECOVERY_FOLDER]));
    return this;
  }

  /** It reads the kits too, to tell whether anything has changed. */
  putKits(): this {
    this.#readKits();
    this.#objects(['s3:PutObject'], KIT_OBJECTS);
    this.#onlyCreate(KIT_OBJECTS);
    return this;
  }

  delete(): this {
    this.#objects(['s3:DeleteObject'], [...inside(FOLDERS), ...KIT_OBJECTS]);
    if (!this.#store.freesItself) this.#objects(['s3:DeleteObjectVersion'], [...inside(FOLDERS), ...KIT_OBJECTS]);
    return this.listDeleted().rows(['DeleteItem'], ['snapshots']);
  }

  /** A prune's trial run shows what is past its undo period too. */
  listDeleted(): this {
    if (!this.#store.freesItself) this.#list('s3:ListBucketVersions', [...inside(FOLDERS), 'kits/']);
    return this;
  }

  readRunBook(): this {
    this.#objects(['s3:GetObject'], RUN_BOOK);
    this.#list('s3:ListBucket', ['state/', ...RUN_BOOK]);
    return this;
  }

  /** Each renewal of a lock destroys the one before, or thousands of hidden versions would pile up every day. */
  writeRunBook(): this {
    this.#objects(['s3:PutObject', 's3:DeleteObject', 's3:DeleteObjectVersion'], RUN_BOOK);
    this.#onlyCreate(['*']);
    return this;
  }

  /** `doctor` tries the store's features only if it can remove what it writes. */
  removeDoctorsObjects(): this {
    this.#objects(['s3:DeleteObject', 's3:DeleteObjectVersion'], DOCTORS_OBJECTS);
    this.#list('s3:ListBucketVersions', DOCTORS_OBJECTS);
    return this;
  }

  /** For `status --all`: the names and the documents of every cluster, and no segment or archive. */
  surveyClusters(): this {
    const { bucketArn, tableArn } = this.#store;
    // A table lists the clusters of every prefix. With none, only those beside and below this one are looked for.
    const prefix = tableArn ? '' : this.#root.replace(/[^/]+$/, '');
    const documents = [...inside(FOLDERS), ...RUN_BOOK, KIT_ID].map((path) => `${bucketArn}/${prefix}*/${path}.json`);
    this.allow(['s3:GetObject'], documents);
    this.allow(['s3:ListBucket'], [bucketArn], prefix ? { StringLike: { 's3:prefix': [`${prefix}*`] } } : undefined);
    if (tableArn) this.allow(['dynamodb:GetItem', 'dynamodb:Query', 'dynamodb:Scan'], [tableArn]);
    return this;
  }

  rows(actions: RowAction[], partitions: readonly Partition[]): this {
    const { tableArn } = this.#store;
    if (!tableArn) return this;
    const keys = partitions.map((partition) => partitionKey(this.#root, partition));
    this.allow(
      actions.map((action) => `dynamodb:${action}`),
      [tableArn],
      { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': keys } },
    );
    return this;
  }

  /** The key works only through the service, and so only on what the other grants allow. */
  useKey(service: string, keyArn: string | undefined, actions: string[]): void {
    if (!keyArn) return;
    // This name ends in amazonaws.com in every partition, even in China, whose endpoints do not.
    const via = `${service}.${this.#store.region}.amazonaws.com`;
    this.allow(actions, [keyArn], { StringEquals: { 'kms:ViaService': via } });
  }

  allow(Action: string[], Resource: string[], Condition?: Statement['Condition']): void {
    this.#add({ Effect: 'Allow', Action, Resource, Condition });
  }

  #readKits(): void {
    this.#objects(['s3:GetObject'], KIT_OBJECTS);
    this.#list('s3:ListBucket', ['kits/', ...KIT_OBJECTS]);
    this.useKey('s3', this.#store.bucketKeyArn, ['kms:Decrypt']);
  }

  /** Lets the role encrypt what it writes, and forbids it to overwrite anything at `paths`. */
  #onlyCreate(paths: string[]): void {
    // The second condition spares the parts of an upload, which cannot carry the header.
    const unconditional = { Null: { 's3:if-none-match': 'true' }, Bool: { 's3:ObjectCreationOperation': 'true' } };
    this.#add({ Effect: 'Deny', Action: ['s3:PutObject'], Resource: this.#arnsOf(paths), Condition: unconditional });
    this.useKey('s3', this.#store.bucketKeyArn, ['kms:GenerateDataKey']);
  }

  /** Paths start at the cluster's root, and may hold wildcards. */
  #arnsOf(paths: string[]): string[] {
    return paths.map((path) => `${this.#store.bucketArn}/${this.#root}/${path}`);
  }

  #objects(actions: string[], paths: string[]): void {
    this.allow(actions, this.#arnsOf(paths));
  }

  #list(action: string, paths: string[]): void {
    this.allow([action], [this.#store.bucketArn], {
      StringLike: { 's3:prefix': paths.map((path) => `${this.#root}/${path}`) },
    });
  }
}
