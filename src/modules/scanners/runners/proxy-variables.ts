import type { V1Container, V1EnvVar } from '@kubernetes/client-node';

const names = ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);

/** The agent's proxy, for a Job. Of an `envFrom` source it gets these keys and no other. Later entries win, as there. */
export function proxyVariables({ env = [], envFrom = [] }: Partial<V1Container> = {}): V1EnvVar[] {
  const taken = envFrom.flatMap(({ prefix = '', configMapRef, secretRef }) =>
    names
      .filter((name) => name.startsWith(prefix))
      .map((name) => {
        const ref = { name: (secretRef ?? configMapRef)?.name, key: name.slice(prefix.length), optional: true };
        return { name, valueFrom: secretRef ? { secretKeyRef: ref } : { configMapKeyRef: ref } };
      }),
  );
  return [...taken, ...env.filter(({ name }) => names.includes(name))];
}
