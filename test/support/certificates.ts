import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratchFile } from './scratch.js';

/** A private authority. `issue` gives the PEM text of a certificate for 127.0.0.1 with this common name, and of its key. */
export function authority() {
  const caFile = scratchFile('ca.pem');
  const folder = dirname(caFile);
  const make = (name, more = '') => {
    const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`;
    execFileSync('openssl', command.trim().split(' '), { cwd: folder, stdio: 'pipe' });
    const [cert, key] = ['pem', 'key'].map((kind) => readFileSync(join(folder, `${name}.${kind}`), 'utf8'));
    return { cert, key };
  };
  const issue = (name) => make(name, `-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:${name}`);
  return { ca: make('ca').cert, caFile, issue };
}
