import type { RestartRequest } from '../../modules/dogus/restart.ts';
import { type ApplyOptions, applyAction } from './apply.ts';

export function restartAction(
  name: string,
  path: string,
  options: ApplyOptions & { namespace?: string },
): Promise<void> {
  const request: RestartRequest = { restart: name, namespace: options.namespace };
  return applyAction(path, { ...options, requests: { dogus: request }, commandOnly: true });
}
