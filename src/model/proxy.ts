import { BlockList, isIP } from 'node:net';

type Environment = Record<string, string | undefined>;

/** Loopback, and the clouds' metadata servers. Through a proxy these would be the proxy's own, with its identity. */
const alwaysDirect = [
  'localhost',
  '127.0.0.0/8',
  '::1',
  'metadata.google.internal',
  '169.254.0.0/16',
  'fe80::/10',
  'fd00:ec2::/32',
  'fd20:ce::254',
];

/**
 * The proxy that the environment names for a URL, if any. `fallback` is the variable that counts where the scheme's own
 * is not set. Node's libraries each read NO_PROXY in their own way, and none knows CIDR ranges, so none is left to it.
 */
export function proxyFor(
  url: URL,
  fallback: 'all_proxy' | 'http_proxy',
  env: Environment = process.env,
): string | undefined {
  const scheme = url.protocol.slice(0, -1);
  const read = (name: string): string | undefined => env[name] || env[name.toUpperCase()];
  const proxy = read(`${scheme}_proxy`) || read(fallback);
  if (!proxy) return undefined;

  const metadataHosts = [env.GCE_METADATA_HOST, env.GCE_METADATA_IP].map((host) => host?.replace(/^https?:\/\//, ''));
  const entries = [...alwaysDirect, ...metadataHosts, env.no_proxy, env.NO_PROXY]
    .join()
    .toLowerCase()
    .split(/[\s,]+/);
  const port = url.port || (scheme === 'https' ? '443' : '80');
  if (entries.some((entry) => entry !== '' && exempts(entry, bare(url.hostname), port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** Without an IPv6 address's brackets, or a name's final dot. */
function bare(host: string): string {
  return host.replace(/^\[|\]$|\.$/g, '');
}

/** As Go reads an entry, and so kubectl and helm. No name is looked up: a range exempts only URLs with an address. */
function exempts(entry: string, host: string, port: string): boolean {
  const [, range, bits] = /^([^/]+)\/(\d{1,3})$/.exec(entry) ?? [];
  if (range) return isInRange(host, bare(range), Number(bits));
  const [, written = entry, itsPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (itsPort !== port) return false;
  const name = bare(written);
  if (name === '*') return true;
  if (isIP(name)) return isInRange(host, name);
  if (isIP(host) || name === '') return false;
  return /^[*.]/.test(name) ? host.endsWith(name.replace(/^\*/, '')) : host === name || host.endsWith(`.${name}`);
}

function isInRange(host: string, start: string, bits?: number): boolean {
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 4 ? 'ipv4' : 'ipv6');
  const width = isIP(start) === 4 ? 32 : 128;
  if (!isIP(host) || isIP(host) !== isIP(start) || (bits ?? 0) > width) return false;
  const list = new BlockList();
  list.addSubnet(start, bits ?? width, familyOf(start));
  return list.check(host, familyOf(host));
}
