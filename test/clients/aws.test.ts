import { BatchWriteItemCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { KinesisClient, PutRecordsCommand } from '@aws-sdk/client-kinesis';
import { PublishBatchCommand, SNSClient } from '@aws-sdk/client-sns';
import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { describe, expect, test } from 'vitest';
import { setUpBacklog } from '../support/backlog.js';
import { record } from '../support/circuit.js';
import { httpService } from '../support/servers.js';
import { answering, awsOptions, CLIENTS } from './clients.js';

/** Sends one entry, and gives what `send` said, the circuit's verdict, and the cause on the stored entry. */
async function sendThrough(deliver) {
  const { backlog, circuit } = setUpBacklog({ deliver });
  const calls = record(circuit, 'call');
  const { status } = await backlog.send('order').catch(() => ({ status: 'rejected' }));
  const { entries } = await backlog.list();
  return { status, verdict: calls[0].verdict, error: entries[0]?.lastError };
}

const kept = (code) => ({ status: 'queued', verdict: 'success', error: expect.stringMatching(`^${code}: `) });
const published = (failed) =>
  `<PublishBatchResponse><PublishBatchResult><Failed>${failed}</Failed></PublishBatchResult></PublishBatchResponse>`;

describe.each([
  {
    Client: SQSClient,
    command: () => new SendMessageBatchCommand({ Entries: [] }),
    taken: { Successful: [{ Id: '1' }], Failed: [] },
    failed: { Successful: [{ Id: '1' }], Failed: [{ Id: '2', Code: 'InternalError', SenderFault: false }] },
    code: 'InternalError',
  },
  {
    Client: SNSClient,
    command: () => new PublishBatchCommand({ TopicArn: 'topic', PublishBatchRequestEntries: [] }),
    taken: published(''),
    failed: published('<member><Id>1</Id><Code>Throttled</Code><SenderFault>true</SenderFault></member>'),
    code: 'Throttled',
  },
  {
    Client: KinesisClient,
    command: () => new PutRecordsCommand({ StreamName: 'orders', Records: [] }),
    taken: { FailedRecordCount: 0, Records: [{ SequenceNumber: '1' }] },
    failed: { FailedRecordCount: 1, Records: [{ SequenceNumber: '1' }, { ErrorCode: 'InternalFailure' }] },
    code: 'InternalFailure',
  },
  {
    Client: EventBridgeClient,
    command: () => new PutEventsCommand({ Entries: [] }),
    taken: { FailedEntryCount: 0, Entries: [{ EventId: '1' }] },
    failed: { FailedEntryCount: 1, Entries: [{ ErrorCode: 'ThrottlingException' }] },
    code: 'ThrottlingException',
  },
  {
    Client: DynamoDBClient,
    command: () => new BatchWriteItemCommand({ RequestItems: {} }),
    taken: { UnprocessedItems: {} },
    failed: { UnprocessedItems: { orders: [{ PutRequest: { Item: { id: { S: '1' } } } }] } },
    code: 'ProvisionedThroughputExceeded',
  },
])('$Client.name', ({ Client, command, taken, failed, code }) => {
  async function sendAnswered(body) {
    const { url } = await httpService((request, response) => {
      request.resume();
      response.end(typeof body === 'string' ? body : JSON.stringify(body));
    });
    // Kinesis would otherwise speak HTTP/2.
    const { requestHandler } = new SQSClient(awsOptions(url)).config;
    return sendThrough(() => new Client({ ...awsOptions(url), requestHandler }).send(command()));
  }

  test('a batch that was taken whole is delivered', async () => {
    expect(await sendAnswered(taken)).toMatchObject({ status: 'delivered' });
  });

  test('a 200 that lists a message as failed keeps the entry', async () => {
    expect(await sendAnswered(failed)).toEqual(kept(code));
  });
});

const result = (fields) => () => ({ $metadata: { httpStatusCode: 200 }, ...fields });

test.each([
  ['Firehose', { FailedPutCount: 1, RequestResponses: [{ ErrorCode: 'InternalFailure' }] }, 'InternalFailure'],
  ['SES', { Status: [{ Status: 'Success' }, { Status: 'TransientFailure' }] }, 'TransientFailure'],
  ['SES v2', { BulkEmailEntryResults: [{ Status: 'ACCOUNT_THROTTLED' }] }, 'ACCOUNT_THROTTLED'],
  ['S3', { Errors: [{ Key: 'a', Code: 'AccessDenied' }] }, 'AccessDenied'],
  ['PartiQL', { Responses: [{}, { Error: { Code: 'TransactionConflict' } }] }, 'TransactionConflict'],
  ['Lambda', { StatusCode: 200, FunctionError: 'Unhandled' }, 'FunctionError'],
])("%s's list of failures keeps the entry", async (_, fields, code) => {
  expect(await sendThrough(result(fields))).toEqual(kept(code));
});

test.each([
  ['rejected', result({ Failed: [{ Code: 'InvalidMessageContents', SenderFault: true }] })],
  ['rejected', result({ rejectedLogEventsInfo: { tooOldLogEventEndIndex: 0 } })],
  ['delivered', result({ BulkEmailEntryResults: [{ Status: 'SUCCESS' }] })],
  ['delivered', result({ Status: 'Enabled', Responses: { orders: [{}] } })],
  ['delivered', () => ({ Failed: ['a field of the same name, in data of our own'] })],
])('an entry is %s after result %#', async (status, deliver) => {
  expect(await sendThrough(deliver)).toMatchObject({ status });
});

test.each([
  ['LimitExceededException', 'queued', 'throttled'],
  ['BandwidthLimitExceeded', 'queued', 'throttled'],
  ['PriorRequestNotComplete', 'queued', 'throttled'],
  ['SlowDown', 'queued', 'throttled'],
  ['TransactionInProgressException', 'queued', 'throttled'],
  ['RequestTimeout', 'queued', 'success'],
  ['RequestTimeoutException', 'queued', 'success'],
  ['RequestExpired', 'queued', 'success'],
  ['ExpiredTokenException', 'queued', 'success'],
  ['ValidationException', 'rejected', 'success'],
])('after a 400 with %s, the entry is %s and the verdict is %s', async (type, status, verdict) => {
  const { url } = await answering(400, {}, { __type: type });
  expect(await sendThrough(() => CLIENTS['the AWS SDK'](url))).toMatchObject({ status, verdict });
});

test.each([{}, { throttling: true }])(
  'an error that its service marks as retryable with %j keeps the entry',
  async ($retryable) => {
    const error = Object.assign(new Error('Later'), { $metadata: { httpStatusCode: 400 }, $retryable });
    expect(await sendThrough(() => Promise.reject(error))).toMatchObject({ status: 'queued' });
  },
);
