/** @typedef {{celsius: number, rain_mm: number}} Hour */

module.exports.runtime = {
  /**
   * @this {any}
   * @param {{latitude: number, longitude: number}} place
   */
  async handler({ latitude, longitude }) {
    const { SERVICE_URL, API_KEY } = this.runtimeArgs;
    try {
      this.introspect(`${this.config.name} is looking at ${latitude}, ${longitude}`);
      const response = await fetch(`${SERVICE_URL}/forecast?lat=${latitude}&lon=${longitude}`, {
        headers: API_KEY ? { authorization: `Bearer ${API_KEY}` } : {},
        signal: this.super.abortController?.signal,
      });
      const { hours, error } = await response.json();
      return error ? `The service refused: ${error}` : JSON.stringify(this._summarise(hours));
    } catch (error) {
      this.logger(error);
      return `There is no forecast from ${SERVICE_URL}: ${error}`;
    }
  },

  /** @param {Hour[]} hours */
  _summarise(hours) {
    const temperatures = hours.map((hour) => Math.round(hour.celsius));
    const rain = hours.reduce((sum, hour) => sum + hour.rain_mm, 0);
    return { low: Math.min(...temperatures), high: Math.max(...temperatures), rain };
  },
};
