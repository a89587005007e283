import { TrimtabError } from '../model/problem.ts';

export type Login = { username: string; password: string };

/** A registry could not be asked, which says nothing about what it holds. */
export class RegistryUnavailable extends TrimtabError {}

export interface RegistryRequest {
  method?: 'GET' | 'HEAD';
  headers?: Record<string, string>;
  /** Makes it a POST, which follows no redirect. */
  form?: URLSearchParams;
  /** Likewise, with the content type of `headers`. */
  body?: Buffer;
  /** For an answer that may be larger than the sender allows by default. */
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface Answer {
  /** Who answered, after any redirects. */
  url: URL;
  status: number;
  headers: Headers;
  body: Buffer;
}

/** Sends a request. Its Authorization header goes to the URL's own scheme, host and port, and nowhere else. */
export type Send = (url: URL, request: RegistryRequest) => Promise<Answer>;

export const maxAnswerBytes = 16 * 1024 * 1024;

export function basicAuthorization({ username, password }: Login): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
