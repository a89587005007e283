import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/model/proxy.ts';

const proxy = 'http://proxy.invalid:3128';
const isDirect = (host: string, env: object) =>
  proxyFor(new URL(`https://${host}`), 'all_proxy', { HTTPS_PROXY: proxy, ...env }) === undefined;

test.each([
  ['10.96.0.0/12', ['10.96.0.1', '10.111.255.255:6443'], ['10.112.0.1', 'kubernetes.default.svc', '[::a60:1]']],
  ['fd00:1::/32', ['[fd00:1::1]:6443'], ['[fd00:2::1]', '10.0.0.1']],
  ['192.0.2.7,2001:DB8:0::7', ['192.0.2.7', '[2001:db8::7]:8443'], ['192.0.2.70', '[2001:db8::8]']],
  ['example.com', ['example.com', 'a.b.example.com', 'EXAMPLE.com.'], ['badexample.com', 'example.com.org']],
  ['.svc *.local', ['web.shop.svc', 'a.cluster.local'], ['svc', 'local', 'nosvc']],
  ['example.com:443, [2001:db8::7]:8443', ['example.com', '[2001:db8::7]:8443'], ['example.com:8443', '[2001:db8::7]']],
  ['a.test,*', ['example.com', '192.0.2.7'], []],
  [',.,10.0.0.0/99,nonsense/8,:,0.2.7', [], ['example.com', '10.0.0.1', '192.0.2.7']],
])('NO_PROXY=%s', (NO_PROXY, direct, proxied) => {
  expect([...direct, ...proxied].filter((host) => isDirect(host, { NO_PROXY }))).toEqual(direct);
});

test('loopback and metadata servers need no entry', () => {
  const hosts = [
    'localhost:8080',
    '127.0.0.2',
    '[::1]',
    '169.254.169.254',
    'metadata.google.internal.',
    '[fd00:ec2::254]',
    'meta.test:988',
  ];
  expect(hosts.filter((host) => isDirect(host, { GCE_METADATA_HOST: 'meta.test:988' }))).toEqual(hosts);
});

test('both spellings count, a proxy needs no scheme, and only the named fallback is used', () => {
  expect(['a.test', 'b.test'].map((host) => isDirect(host, { no_proxy: 'a.test', NO_PROXY: 'b.test' }))).toEqual([
    true,
    true,
  ]);
  const url = new URL('https://example.com');
  expect(proxyFor(url, 'http_proxy', { http_proxy: 'proxy.invalid:3128' })).toBe(proxy);
  expect(proxyFor(url, 'all_proxy', { http_proxy: proxy })).toBeUndefined();
});
