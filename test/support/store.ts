/** The store that a test site uses: the options for `openRemit`, and the same as environment variables. */
export async function storeFor(_t, _home) {
  return { options: {}, env: {} };
}
