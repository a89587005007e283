import { statePrefix } from '../../model/names.ts';
import { namespaceFilter, settingsOf } from '../../model/settings.ts';
import type { Decrypt } from '../sops/sealed.ts';
import { type Confinement, homesOf } from './confinement.ts';
import type { AppContext, AppDeclaration } from './context.ts';
import type { LiveInputs } from './live-inputs.ts';
import type { VariableSource } from './variables.ts';

/** The Secret with the App's age keys. One that the App may not read gives no keys, and the Installation's may do. */
export function keySecretOf(
  { value: { spec }, locate }: AppDeclaration,
  { installation }: AppContext,
  confinement: Confinement,
): VariableSource | undefined {
  if (!spec.decryption) return undefined;
  const { name, namespace } = spec.decryption.secretRef;
  const isInside =
    namespaceFilter(settingsOf(installation.value))(namespace) && homesOf(confinement)?.includes(namespace) !== false;
  if (!isInside || name.startsWith(statePrefix)) return undefined;
  return { ref: { apiVersion: 'v1', kind: 'Secret', namespace, name }, locate: () => locate(['spec', 'decryption']) };
}

/** The Secret is read only when something is encrypted, and may be missing. */
export function withKeysOf(secret: VariableSource, decrypt: Decrypt, live: LiveInputs): Decrypt {
  return async (sealed) => {
    const supply = await live.supply(secret);
    const data = typeof supply === 'object' && 'live' in supply ? supply.live?.data : undefined;
    const texts = Object.values(data ?? {}).map((value) => String(Buffer.from(String(value), 'base64')));
    return decrypt(
      sealed,
      texts.filter((text) => text.includes('AGE-SECRET-KEY-')),
    );
  };
}
