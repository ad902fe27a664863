// What S3's refusals mean, and what to say of a server that reads or lists wrongly.
import { statusOf } from '../../core/aws/clients.ts';
import { LifeboatError, nameOf } from '../../core/errors.ts';

/** S3 refused a conditional write, because the key already holds an object. */
export const isKeyTaken = (error: unknown) => statusOf(error) === 412;
export const isRangePastEnd = (error: unknown) => statusOf(error) === 416;
export const isForbidden = (error: unknown) => statusOf(error) === 403;
export const isNotFound = (error: unknown) => statusOf(error) === 404;

/** S3 is still busy with another change to the bucket, such as its creation. */
export const isBeingChanged = (error: unknown) => nameOf(error) === 'OperationAborted';

/** Whether an explained failure came from the server itself, or from a gateway that was tired of waiting for it. */
export const gaveUp = (error: unknown) => error instanceof LifeboatError && (statusOf(error.cause) ?? 0) >= 500;

export const listingCutShort = (prefix: string) =>
  new LifeboatError(
    'aws-refused',
    `S3 says that its listing of ${prefix} is incomplete, and gives no way to get the rest.`,
    'Nothing was chosen from a partial listing. Check the S3 server, and any proxy in front of it.',
  );

export const rangesIgnored = (key: string) =>
  new LifeboatError(
    'store-unsupported',
    `This S3 server lacks range reads: asked for a part of ${key}, it sent the whole.`,
    'Check that no proxy in front of it drops the Range header. See docs/reference/s3-compatible.md.',
  );
