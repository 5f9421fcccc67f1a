// Keeps web pages away from a local server: a rebound DNS name shows in `Host`, and another site's script in `Origin`.
import { quote } from "../../formats/text.ts";

/** `hostname` is as a URL or a socket spells it. */
export const isLoopback = (hostname: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname);

/**
 * Why a request is refused, if it is. `Host` must be loopback or one of `hostnames`, on any port. `Origin`, if there is
 * one, must be that very host and port, or `publicOrigin`.
 */
export function originFault(
  { host = "", origin }: { host?: string | undefined; origin?: string | undefined },
  hostnames: readonly string[] = [],
  publicOrigin?: string,
): string | undefined {
  const authority = host.toLowerCase();
  const hostname = authority.replace(/:\d+$/, "");
  if (!isLoopback(hostname) && !hostnames.includes(hostname)) return `this server is not known as ${quote(host)}`;
  if (origin === undefined || [`http://${authority}`, `https://${authority}`, publicOrigin].includes(origin)) {
    return undefined;
  }
  return `pages of ${quote(origin)} may not use this server`;
}
