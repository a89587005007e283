import { digestText } from './digest.ts';

/** On the agent's own objects and pods. Its value is the installation. */
export const agentLabel = 'trimtab.dev/agent';

/** Probes, metrics and hooks. */
export const agentPort = 8080;

/** Of the agent's Deployment, ServiceAccount and Service. A Service's name has at most 63 characters. */
export function agentName(installation: string): string {
  const name = `trimtab-${installation}`;
  return name.length <= 63 ? name : `${name.slice(0, 54)}-${digestText(installation).slice(0, 8)}`;
}

/** On webhook configurations that need the agent to answer. Its value is the installation. */
export const servedByLabel = 'trimtab.dev/served-by';
