import { createHmac } from 'node:crypto';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { isAuthentic } from '../../../src/agent/replica/hooks.ts';

test("GitLab's signature covers the id, the time and the body", async () => {
  const key = Buffer.from('thirty-two bytes of a signing key');
  const signature = createHmac('sha256', key).update('7.1800000000.{}').digest('base64');
  const check = (body: string, more: object = {}) => {
    const headers = {
      'webhook-id': '7',
      'webhook-timestamp': '1800000000',
      'webhook-signature': `v1,old v1,${signature}`,
      ...more,
    };
    return isAuthentic(
      Object.assign(Readable.from([Buffer.from(body)]), { headers }) as any,
      `whsec_${key.toString('base64')}`,
    );
  };
  const results = [
    check('{}'),
    check('{}', { 'x-gitlab-token': 'another' }),
    check('[]'),
    check('{}', { 'webhook-id': '8' }),
  ];
  expect(await Promise.all(results)).toEqual([true, true, false, false]);
});
