import { userInfo } from 'node:os';
import { tolerate } from './api-error.ts';
import type { KubeClient } from './client.ts';

/** Who the API server takes us for. Before Kubernetes 1.28 it cannot say, and the login name stands in. */
export async function currentUser(client: KubeClient): Promise<string> {
  const review = await client
    .request<{ status: { userInfo: { username: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: {},
    })
    .catch(tolerate(403, 404));
  return review?.status.userInfo.username ?? userInfo().username;
}
