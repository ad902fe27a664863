import { LifeboatError, nameOf } from '../core/errors.ts';
import { SECOND } from '../core/units.ts';
import { type Partition, partitionKey } from '../model/location.ts';

export type Row = Record<string, unknown>;

/** An expression's `:values`. */
type Values = Record<`:${string}`, unknown>;

/** For a write after a cancel. A function leaves time for two of these, and for aborting an upload. */
export const TABLE_CLEANUP_TIMEOUT = 5 * SECOND;
// Most callers want only the newest few rows, so the first page is small.
const FIRST_PAGE_ROWS = 25;
const LATER_PAGE_ROWS = 500;

const sdk = () => import('./dynamo.ts');

/** A value for the `ttl` attribute. */
export const expiresIn = (ms: number) => Math.ceil((Date.now() + ms) / SECOND);

/** One cluster's rows. Every read is strongly consistent; a conditional write returns whether its condition held. */
export class Table {
  readonly name: string;
  readonly root: string;
  readonly #signal: AbortSignal;

  constructor(name: string, root: string, signal: AbortSignal) {
    this.name = name;
    this.root = root;
    this.#signal = signal;
  }

  /** The same rows with a timeout of their own, so that a cancelled job can release its lock. */
  forCleanup(): Table {
    return new Table(this.name, this.root, AbortSignal.timeout(TABLE_CLEANUP_TIMEOUT));
  }

  async get(partition: Partition, sk: string): Promise<Row | undefined> {
    const { GetCommand, dynamoClient } = await sdk();
    const command = new GetCommand({ ...this.#key(partition, sk), ConsistentRead: true });
    const reading = dynamoClient().send(command, this.#options);
    return (await reading.catch(this.#failure(`read ${partition}`))).Item;
  }

  async put(partition: Partition, sk: string, row: Row, condition?: string, values?: Values): Promise<boolean> {
    const { TableName, Key } = this.#key(partition, sk);
    const { PutCommand, dynamoClient } = await sdk();
    const command = new PutCommand({
      TableName,
      Item: { ...row, ...Key },
      ConditionExpression: condition,
      ExpressionAttributeValues: values,
    });
    return this.#conditionHeld(dynamoClient().send(command, this.#options), partition);
  }

  async update(partition: Partition, sk: string, update: string, condition: string, values: Values): Promise<boolean> {
    const { UpdateCommand, dynamoClient } = await sdk();
    const command = new UpdateCommand({
      ...this.#key(partition, sk),
      UpdateExpression: update,
      ConditionExpression: condition,
      ExpressionAttributeValues: values,
    });
    return this.#conditionHeld(dynamoClient().send(command, this.#options), partition);
  }

  async delete(partition: Partition, sk: string): Promise<void> {
    const { DeleteCommand, dynamoClient } = await sdk();
    const command = new DeleteCommand(this.#key(partition, sk));
    await this.#conditionHeld(dynamoClient().send(command, this.#options), partition);
  }

  /** Rows with a sort key below `before`, highest first. `expected` is the size of the first page. */
  async *newestFirst(partition: Partition, before?: string, expected = FIRST_PAGE_ROWS): AsyncGenerator<Row> {
    const condition = before ? 'pk = :pk AND sk < :before' : 'pk = :pk';
    const values: Values = { ':pk': partitionKey(this.root, partition) };
    if (before) values[':before'] = before;

    const { QueryCommand, dynamoClient } = await sdk();
    let start: Row | undefined;
    do {
      const command = new QueryCommand({
        TableName: this.name,
        KeyConditionExpression: condition,
        ExpressionAttributeValues: values,
        ScanIndexForward: false,
        ConsistentRead: true,
        Limit: start ? LATER_PAGE_ROWS : expected,
        ExclusiveStartKey: start,
      });
      const page = await dynamoClient()
        .send(command, this.#options)
        .catch(this.#failure(`read ${partition}`));
      yield* page.Items ?? [];
      start = page.LastEvaluatedKey;
    } while (start);
  }

  get #options() {
    return { abortSignal: this.#signal };
  }

  #key(partition: Partition, sk: string) {
    return { TableName: this.name, Key: { pk: partitionKey(this.root, partition), sk } };
  }

  async #conditionHeld(write: Promise<unknown>, partition: Partition): Promise<boolean> {
    try {
      await write;
      return true;
    } catch (error) {
      if (nameOf(error) === 'ConditionalCheckFailedException') return false;
      return this.#failure(`write to ${partition}`)(error);
    }
  }

  #failure(action: string) {
    return async (error: unknown): Promise<never> => {
      if (this.#signal.reason instanceof LifeboatError) throw this.#signal.reason;
      const { tableError } = await sdk();
      throw tableError(error, this.name, `${action} in table ${this.name}`);
    };
  }
}
