import { addAbortListener } from 'node:events';
import type { InstancesClient } from '@google-cloud/compute';
import { googleLibrary } from '../../../kube/google-auth.ts';
import { messageOf } from '../../../model/problem.ts';
import { type ClientOptions, clientOptions } from './client-options.ts';
import { ComputeError, classify, credentialsRemedy } from './compute-error.ts';

/** `innerApiCalls` is not the SDK's public interface, so package.json pins its exact version. */
type Client = Pick<InstancesClient, 'initialize' | 'innerApiCalls'>;

export type Service = 'Instances' | 'ZoneOperations' | 'RegionOperations' | 'RegionSecurityPolicies';

export interface Call {
  service: Service;
  method: string;
  request: object;
  /** What IAM asks for, to name when it refuses. */
  permissions: string;
  /** The parts of the answer to send; a whole VM is many kilobytes. */
  fields?: string;
  timeout: number;
}

/** Google's SDK, loaded on first use, with the deadlines and cancellation that its own methods lack. */
export class Sdk {
  readonly #standIn: string | undefined;
  readonly #clients = new Map<Service, Promise<Client>>();
  #options: Promise<ClientOptions> | undefined;

  constructor(standIn: string | undefined) {
    this.#standIn = standIn;
  }

  /** One attempt. It resolves to the whole response, and rejects with a `ComputeError` unless aborted. */
  async send<Response>(call: Call, signal?: AbortSignal): Promise<Response> {
    const client = await this.#client(call.service).catch((error) => {
      if (error instanceof ComputeError) throw error;
      // A parser's message would quote the key file.
      const why = error instanceof SyntaxError ? 'the file is not JSON' : messageOf(error).split('. ')[0];
      throw new ComputeError(
        'refused',
        `There are no usable Google Cloud credentials: ${why}.`,
        credentialsRemedy(call.permissions),
      );
    });
    signal?.throwIfAborted();

    // The public methods ignore `timeout` and hide `cancel`, so a silent server would hang them for ever.
    const headers = call.fields ? { 'x-goog-fieldmask': call.fields } : {};
    const options = { retry: null, autoPaginate: false, otherArgs: { headers } };
    const sent: Promise<[Response, unknown, Response | null]> & { cancel(): void } = client.innerApiCalls[
      call.method
    ]?.(call.request, options);
    return new Promise((resolve, reject) => {
      const giveUp = (reason: unknown): void => {
        reject(reason);
        release();
        sent.cancel();
      };
      const silence = (): Error => classify(new Error(`nothing came in ${call.timeout / 1000} s`), call.permissions);
      const timer = setTimeout(() => giveUp(silence()), call.timeout);
      const listener = signal && addAbortListener(signal, () => giveUp(signal.reason));
      const release = (): void => {
        clearTimeout(timer);
        listener?.[Symbol.dispose]();
      };
      sent
        .then(([response, , page]) => resolve(page ?? response))
        .catch((error) => reject(classify(error, call.permissions)))
        .finally(release);
    });
  }

  #client(service: Service): Promise<Client> {
    const client = this.#clients.get(service) ?? this.#connect(service);
    this.#clients.set(service, client);
    return client;
  }

  async #connect(service: Service): Promise<Client> {
    try {
      this.#options ??= clientOptions(this.#standIn);
      const [library, options] = await Promise.all([googleLibrary(), this.#options]);
      const client = new library[`${service}Client`]({ ...options });
      await client.initialize();
      return client;
    } catch (error) {
      // Credentials may be there by the next pass.
      this.#clients.delete(service);
      this.#options = undefined;
      throw error;
    }
  }
}
