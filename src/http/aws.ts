// What the AWS SDK's results and errors say that their HTTP status does not.
import { type ErrorFacts, matches } from './causes.js';

/** The names of the errors that mean "too fast", and of the codes that a batch gives a message for that reason. */
const THROTTLED =
  /Throttl|TooManyReq|(Throughput|RequestLimit|BandwidthLimit)Exceeded|^(LimitExceeded|TransactionInProgress)Exception$|^(SlowDown|PriorRequestNotComplete)$/i;

const TIMED_OUT = /^(RequestTimeout(Exception)?|TimeoutError)$/;

/** A correct clock or new credentials mend these. */
const NOT_SIGNED_IN =
  /^(AccessDenied|AuthFailure|ExpiredToken|InvalidSignature|Request(Expired|InTheFuture|TimeTooSkewed)|SignatureDoesNotMatch|UnrecognizedClient)(Exception)?$/;

/**
 * The status that an error of the SDK stands for. Most AWS services answer 400 also where another try may succeed,
 * which would pass for a request that never can.
 */
export function statusOfAwsError(error: ErrorFacts, status: number): number {
  if (status >= 500) return status;
  const { name, $retryable, $metadata } = error as ErrorFacts & Record<`$${string}`, ErrorFacts | undefined>;
  if (matches(name, THROTTLED) || $retryable?.throttling) return 429;
  if (matches(name, TIMED_OUT)) return 408;
  if ($retryable) return 409;
  const isDenied = matches(name, NOT_SIGNED_IN) || $metadata?.clockSkewCorrected || $metadata?.credentialsInvalidated;
  return isDenied && status === 400 ? 403 : status;
}

/** Where the result of a batch call tells of the messages that the service did not take. */
interface BatchField {
  /** The field that counts or lists those messages. Without it, only `results` tells. */
  readonly failed?: string;
  /** The field that has a result for every message, with a code for each that failed. */
  readonly results?: string;
  /** The code, for a service that gives none. */
  readonly code?: string;
  /** The service will never take these messages. */
  readonly isFinal?: true;
}

const BATCH_FIELDS: readonly BatchField[] = [
  { failed: 'Failed' }, // SQS, SNS
  { failed: 'FailedRecordCount', results: 'Records' }, // Kinesis
  { failed: 'FailedPutCount', results: 'RequestResponses' }, // Firehose
  { failed: 'FailedEntryCount', results: 'Entries' }, // EventBridge
  { failed: 'UnprocessedItems', code: 'ProvisionedThroughputExceeded' }, // DynamoDB
  { results: 'Responses' }, // DynamoDB's PartiQL
  { results: 'Status' }, // SES
  { results: 'BulkEmailEntryResults' }, // SES v2
  { failed: 'Errors' }, // S3, Glue
  { failed: 'rejectedLogEventsInfo', isFinal: true }, // CloudWatch Logs
  { failed: 'FunctionError' }, // Lambda
  { failed: 'failures' }, // ECS, ECR
  { failed: 'failed' }, // CloudTrail
  { failed: 'errorEntries' }, // IoT SiteWise
  { failed: 'Unsuccessful' }, // EC2
  { failed: 'FailedFindings' }, // Security Hub
  { failed: 'FailedDocuments' }, // Kendra
  { failed: 'UnprocessedTraceSegments' }, // X-Ray
];

/** Why a batch call that answered 200 did not take all of its messages. */
export interface BatchFailure {
  /** The code of the first message that failed, or else the name of the field that tells of it. */
  readonly code: string;
  /** The service only wants fewer messages. */
  readonly isThrottled: boolean;
  /** The service will never take any of those that failed. */
  readonly isFinal: boolean;
}

/** What the result of an AWS call lists as failed, if anything. Never throws. */
export function batchFailureIn(value: unknown): BatchFailure | undefined {
  try {
    const result = value as ErrorFacts | undefined;
    if (!result?.$metadata) return undefined;
    for (const field of BATCH_FIELDS) {
      const failure = failureIn(result, field);
      if (failure) return failure;
    }
  } catch {
    // A getter threw, as on a strict proxy. Then it is no result of the SDK.
  }
  return undefined;
}

function failureIn(result: ErrorFacts, field: BatchField): BatchFailure | undefined {
  const list = result[(field.results ?? field.failed) as string];
  const messages: ErrorFacts[] = Array.isArray(list) ? list.filter((each) => !field.results || codeOf(each)) : [];
  if (field.failed ? isEmpty(result[field.failed]) : messages.length === 0) return undefined;

  const codes = messages.length > 0 ? messages.map(codeOf) : [field.code];
  const blamesSender = (message: ErrorFacts) => message.SenderFault === true && !matches(codeOf(message), THROTTLED);
  return {
    code: (codes[0] ?? field.failed) as string,
    isThrottled: codes.every((code) => matches(code, THROTTLED)),
    isFinal: field.isFinal ?? (messages.length > 0 && messages.every(blamesSender)),
  };
}

function codeOf(message: ErrorFacts | undefined): string | undefined {
  const { Code, ErrorCode, errorCode, Error: error, Status } = message ?? {};
  const code = Code ?? ErrorCode ?? errorCode ?? (error as ErrorFacts | undefined)?.Code ?? Status;
  return matches(code, /^(?!success$)[\w.-]{1,64}$/i) ? (code as string) : undefined;
}

/** Whether a count, a list, or an object such as a map of lists, tells of no message. */
function isEmpty(failed: unknown): boolean {
  if (typeof failed !== 'object' || failed === null) return !failed;
  return Object.values(failed).every((part) => part === undefined || (Array.isArray(part) && part.length === 0));
}
