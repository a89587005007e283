import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../model/problem.ts';
import { keepAliveEvery } from '../keep-alive.ts';

export type Connection = 'connecting' | 'live' | 'lost';

export function addressOf(path: string, of = ''): string {
  return `/api/${path}?${new URLSearchParams({ token: new URLSearchParams(location.search).get('token') ?? '', of })}`;
}

export function useSections<Sections>(): [Partial<Sections>, Connection] {
  const [sections, setSections] = useState<Partial<Sections>>({});
  const [connection, setConnection] = useState<Connection>('connecting');
  useEffect(() => {
    let events: EventSource | undefined;
    let silence: ReturnType<typeof setTimeout> | undefined;
    // A forwarded port dies without a word when its tunnel does.
    const expectNews = (): void => {
      clearTimeout(silence);
      silence = setTimeout(() => {
        setConnection('lost');
        follow();
      }, 3 * keepAliveEvery);
    };
    const stop = (): void => {
      clearTimeout(silence);
      events?.close();
    };
    // A browser opens only six connections to a server, so tabs in the background give theirs up.
    const follow = (): void => {
      stop();
      if (document.hidden) return;
      expectNews();
      events = new EventSource(addressOf('events'));
      events.onopen = () => setConnection('live');
      events.onerror = () => setConnection('lost');
      events.onmessage = ({ data }) => {
        expectNews();
        if (data !== '{}') setSections((known) => ({ ...known, ...JSON.parse(data) }));
      };
    };
    follow();
    document.addEventListener('visibilitychange', follow);
    return () => {
      stop();
      document.removeEventListener('visibilitychange', follow);
    };
  }, []);
  return [sections, connection];
}

export interface Answer<Value> {
  value?: Value;
  error?: string;
}

/**
 * Asks the server about `of`, again when `version` changes, and again `repeatAfter` milliseconds after each answer. The
 * answer is empty until it has come.
 */
export function useAnswer<Value>(
  path: string,
  of: string | undefined,
  version?: unknown,
  repeatAfter?: number,
): Answer<Value> {
  const [answer, setAnswer] = useState<Answer<Value> & { of?: string }>({});
  useEffect(() => {
    if (!of) return;
    const outdated = new AbortController();
    const ask = async (): Promise<Answer<Value>> => {
      const response = await fetch(addressOf(path, of), { signal: outdated.signal });
      return response.ok ? { value: await response.json() } : { error: await response.text() };
    };
    const update = async (isFirst: boolean): Promise<void> => {
      const got = isFirst || !document.hidden ? await ask().catch((error) => ({ error: messageOf(error) })) : undefined;
      if (outdated.signal.aborted) return;
      if (got) setAnswer({ ...got, of });
      if (repeatAfter) setTimeout(update, repeatAfter, false);
    };
    void update(true);
    return () => outdated.abort();
  }, [path, of, version, repeatAfter]);
  return answer.of === of ? answer : {};
}
