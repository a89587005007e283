import { readFile } from 'node:fs/promises';
import pTimeout from 'p-timeout';
import { googleAuth } from '../../../kube/google-auth.ts';
import type { Login, Send } from '../../../kube/registry-http.ts';
import { bodyOf } from '../../../kube/registry-transport.ts';
import { parseJsonObject } from '../../../model/json.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import type { Provider } from './cloud-registries.ts';

const logins: Record<Provider, (registry: string, send: Send) => Promise<Login>> = {
  aws: async (registry) => (await import('./ecr.ts')).ecrLogin(registry),
  azure: azureLogin,
  gcp: googleLogin,
};

/** Trades this process's cloud identity for a login at one of that cloud's registries. */
export async function cloudLogin(provider: Provider, registry: string, send: Send): Promise<Login> {
  try {
    return await pTimeout(logins[provider](registry, send), { milliseconds: 30_000 });
  } catch (error) {
    const remedy = 'Give this process a cloud identity that may pull from it, or use secretRef.';
    throw new TrimtabError(`${provider} gave no login for ${registry}: ${messageOf(error)}`, remedy);
  }
}

async function googleLogin(): Promise<Login> {
  const auth = await googleAuth(['https://www.googleapis.com/auth/cloud-platform']);
  const password = await auth.getAccessToken();
  if (!password) throw new Error('there is no access token');
  return { username: 'oauth2accesstoken', password };
}

/** Workload Identity, then the registry's exchange: https://github.com/Azure/acr/blob/main/docs/AAD-OAuth.md */
async function azureLogin(registry: string, send: Send): Promise<Login> {
  const { AZURE_CLIENT_ID: client, AZURE_TENANT_ID: tenant, AZURE_FEDERATED_TOKEN_FILE: file } = process.env;
  if (!client || !tenant || !file)
    throw new Error('AZURE_CLIENT_ID, AZURE_TENANT_ID and AZURE_FEDERATED_TOKEN_FILE are not all set');
  const post = async (url: string, fields: Record<string, string>, wanted: string): Promise<string> => {
    const token = parseJsonObject(String(bodyOf(await send(new URL(url), { form: new URLSearchParams(fields) }))))?.[
      wanted
    ];
    if (typeof token !== 'string') throw new Error(`${new URL(url).origin} answered with no token`);
    return token;
  };
  const authority = (process.env.AZURE_AUTHORITY_HOST || 'https://login.microsoftonline.com').replace(/\/+$/, '');
  const assertion = {
    grant_type: 'client_credentials',
    client_id: client,
    client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    client_assertion: (await readFile(file, 'utf8')).trim(),
    scope: 'https://containerregistry.azure.net/.default',
  };
  const access_token = await post(`${authority}/${tenant}/oauth2/v2.0/token`, assertion, 'access_token');
  const exchange = { grant_type: 'access_token', service: registry, tenant, access_token };
  const password = await post(`https://${registry}/oauth2/exchange`, exchange, 'refresh_token');
  return { username: '00000000-0000-0000-0000-000000000000', password };
}
