// Longer than a resume should queue in n8n, yet short enough that one which n8n dropped is tried again.
const CLAIM_FOR_MS = 60 * 60_000;
const MAX_CLAIMS = 100_000;

/** When each claim expires, oldest first. */
const claims = new Map<string, number>();

/** True for only the first caller with this key in this process, until the claim expires. */
export function claim(key: string): boolean {
	const now = performance.now();
	if ((claims.get(key) ?? 0) > now) return false;
	for (const [oldest, expiry] of claims) {
		if (expiry > now && claims.size < MAX_CLAIMS) break;
		claims.delete(oldest);
	}
	claims.set(key, now + CLAIM_FOR_MS);
	return true;
}
