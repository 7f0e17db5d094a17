// Compiles the package into dist, with the files that tsc does not copy.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
for (const asset of ['icons', 'nodes/Tarry/Tarry.node.json']) {
	cpSync(asset, `dist/${asset}`, { recursive: true });
}
