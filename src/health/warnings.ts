import type { Warning } from '../model/explanation.ts';
import type { KubeObject } from '../model/object.ts';
import type { ObjectSource } from './children.ts';
import { mayQuoteContainer } from './redaction.ts';

type Event = KubeObject<{
  source?: { component?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string;
  eventTime?: string;
  series?: { lastObservedTime?: string };
}>;

const warningsShown = 4;

const timeOf = ({ series, lastTimestamp, eventTime, metadata }: Event): number =>
  Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? '') || 0;

/** The latest Warning Events about these objects, each text once. */
export async function warningsAbout(source: ObjectSource, objects: KubeObject[]): Promise<Warning[]> {
  const lists = objects.map(async (object) => {
    // Events about an object without a namespace are in "default".
    const { namespace = 'default', uid } = object.metadata;
    const options = { namespace, fieldSelector: `involvedObject.uid=${uid},type=Warning`, retries: 1 };
    const events = uid ? await source.list<Event>({ apiVersion: 'v1', kind: 'Event' }, options) : [];
    // The agent reports on its own Deployment, about other things than its pods.
    return events.filter(({ source }) => source?.component !== 'trimtab').map((event) => ({ event, object }));
  });
  const warnings = (await Promise.all(lists))
    .flat()
    .sort((left, right) => timeOf(left.event) - timeOf(right.event))
    .map(({ event: { reason = 'Warning', message = '' }, object }): Warning => {
      const probe = /^\w+ probe \w+/.exec(message)?.[0];
      return { kind: object.kind, reason, message: mayQuoteContainer(object, reason, message) ? probe : message };
    });
  return [...new Map(warnings.map((warning) => [JSON.stringify(warning), warning])).values()].slice(-warningsShown);
}
