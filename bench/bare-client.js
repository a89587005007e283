// The least that a Node program can do: it sends prepared requests, stage by stage, and throws the answers away.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';

const { server, ca, token, stages } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const agent = new Agent({ keepAlive: true, maxSockets: 16, ca });

const send = ({ path, body, headers }) =>
  new Promise((resolve, reject) => {
    const options = {
      agent,
      method: body ? 'PATCH' : 'GET',
      headers: { Authorization: `Bearer ${token}`, ...headers },
    };
    const onResponse = (response) =>
      response.statusCode < 300
        ? response.resume().on('end', resolve)
        : reject(new Error(`${response.statusCode} for ${path}`));
    request(server + path, options, onResponse)
      .on('error', reject)
      .end(body);
  });

for (const stage of stages) await Promise.all(stage.map(send));
agent.destroy();
