import type { KubeObject } from '../../../model/object.ts';

export type Secret = KubeObject<{ data?: Record<string, string>; stringData?: Record<string, string>; type?: string }>;

export function fromBase64(text: string | undefined): string {
  return Buffer.from(text ?? '', 'base64').toString();
}

export function secretText(secret: Secret | undefined, key: string): string {
  return String(secret?.stringData?.[key] ?? fromBase64(secret?.data?.[key]));
}

/** The certificates in some PEM texts, each once. Whatever else they hold, such as a private key, is left behind. */
export function bundleOf(...texts: string[]): string {
  const blocks = texts.join('\n').match(/-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----/g) ?? [];
  return [...new Set(blocks)].map((block) => `${block}\n`).join('');
}
