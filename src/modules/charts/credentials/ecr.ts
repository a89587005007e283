import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';
import { EnvironmentAgent } from '../../../kube/proxy.ts';
import type { Login } from '../../../kube/registry-http.ts';
import { awsRegionOf } from './cloud-registries.ts';

/** With the SDK's default credentials: the environment, a profile, IRSA, Pod Identity or the instance's role. */
export async function ecrLogin(registry: string): Promise<Login> {
  // package.json pins a version that runs on Node 20, so the warning about later ones is of no use to anybody.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  // The client for STS, which IRSA needs, inherits the handler. Requests to the metadata server do not.
  const agent = new EnvironmentAgent();
  const client = new ECRClient({
    requestHandler: { httpAgent: agent, httpsAgent: agent },
    region: awsRegionOf(registry),
    useFipsEndpoint: registry.includes('.ecr-fips.') || undefined,
  });
  const { authorizationData } = await client.send(new GetAuthorizationTokenCommand({})).finally(() => client.destroy());
  const [username, ...rest] = Buffer.from(authorizationData?.[0]?.authorizationToken ?? '', 'base64')
    .toString()
    .split(':');
  if (!username) throw new Error('ECR answered with no token');
  return { username, password: rest.join(':') };
}
