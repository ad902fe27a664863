// The bucket and the table, reached past the relays and the product.
import { type AttributeValue, DynamoDB } from '@aws-sdk/client-dynamodb';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { clientOptions, type Servers } from '../local/aws.ts';

export type Row = Record<string, AttributeValue>;

export const idOf = (row: Row) => row.sk?.S ?? '';
export const objectKey = (id: string, encrypted: boolean) => `default/snapshots/${id}.db.zst${encrypted ? '.age' : ''}`;
export const manifestKey = (id: string) => `default/snapshots/${id}.json`;
export const marksFolder = (id: string) => `default/marks/${id}/`;

export class Shelves {
  readonly #s3: S3;
  readonly #dynamodb: DynamoDB;
  readonly #bucket: { Bucket: string };
  readonly #table: { TableName: string };

  constructor(servers: Servers, { LIFEBOAT_BUCKET = '', LIFEBOAT_TABLE = '' }: Record<string, string>) {
    this.#s3 = new S3(clientOptions(servers.s3));
    this.#dynamodb = new DynamoDB(clientOptions(servers.dynamodb));
    this.#bucket = { Bucket: LIFEBOAT_BUCKET };
    this.#table = { TableName: LIFEBOAT_TABLE };
  }

  /** Each object's key, with its ETag. */
  async objects(): Promise<Map<string, string>> {
    const objects = new Map<string, string>();
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.#s3 }, { ...this.#bucket })) {
      for (const { Key = '', ETag = '' } of Contents) objects.set(Key, ETag);
    }
    return objects;
  }

  async read(Key: string): Promise<Buffer> {
    const { Body } = await this.#s3.getObject({ ...this.#bucket, Key });
    return Buffer.from((await Body?.transformToByteArray()) ?? []);
  }

  async write(Key: string, Body: string): Promise<void> {
    await this.#s3.putObject({ ...this.#bucket, Key, Body });
  }

  async lose(Key: string): Promise<void> {
    await this.#s3.deleteObject({ ...this.#bucket, Key });
  }

  /** The table's list of snapshots. */
  async rows(): Promise<Row[]> {
    const { Items = [] } = await this.#dynamodb.query({
      ...this.#table,
      KeyConditionExpression: 'pk = :pk',
      ExpressionAttributeValues: { ':pk': { S: 'default#snapshots' } },
    });
    return Items;
  }

  async replaceRows(rows: Row[]): Promise<void> {
    await this.#deleteRows(await this.rows());
    for (const Item of rows) await this.#dynamodb.putItem({ ...this.#table, Item });
  }

  /** Stands for the 30 seconds in which a dead run's lock lapses. With a live run, it lets two work at once. */
  liftLocks(jobs = ['backup', 'journal', 'prune', 'rollup']): Promise<void> {
    const locks = jobs.map((job) => ({ pk: { S: 'default#locks' }, sk: { S: job } }));
    return this.#deleteRows(locks);
  }

  /** Removes every version of every object, and every row. */
  async empty(): Promise<void> {
    for (;;) {
      const { Versions = [], DeleteMarkers = [] } = await this.#s3.listObjectVersions(this.#bucket);
      const Objects = [...Versions, ...DeleteMarkers].map(({ Key, VersionId }) => ({ Key, VersionId }));
      if (!Objects.length) break;
      const { Errors = [] } = await this.#s3.deleteObjects({ ...this.#bucket, Delete: { Objects, Quiet: true } });
      if (Errors.length) throw new Error(`The bucket cannot be emptied: ${Errors[0]?.Message}`);
    }
    for (;;) {
      const { Items = [] } = await this.#dynamodb.scan(this.#table);
      if (!Items.length) break;
      await this.#deleteRows(Items);
    }
  }

  async #deleteRows(rows: Row[]): Promise<void> {
    const remove = ({ pk, sk }: Row) => this.#dynamodb.deleteItem({ ...this.#table, Key: { pk, sk } as Row });
    await pMap(rows, remove, { concurrency: 4 });
  }
}
