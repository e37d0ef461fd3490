// A stand-in for a weather service, on loopback. Usage: node server.mjs [PORT]
import { createServer } from 'node:http';

const HOURS = Array.from({ length: 24 }, (_, hour) => hour);

/**
 * Made up: colder towards the poles, and warmest at two in the afternoon.
 * @param {number} latitude
 */
function forecast(latitude) {
  const mean = 30 - Math.abs(latitude) / 3;
  return HOURS.map((hour) => ({
    hour,
    celsius: mean + 5 * Math.cos(((hour - 14) * Math.PI) / 12),
    rain_mm: hour % 8 === 0 ? 0.5 : 0,
  }));
}

const server = createServer((request, response) => {
  const latitude = Number.parseFloat(new URL(request.url ?? '', 'http://localhost').searchParams.get('lat') ?? '');
  const known = Math.abs(latitude) <= 90;
  response.writeHead(known ? 200 : 400, { 'content-type': 'application/json' });
  response.end(JSON.stringify(known ? { hours: forecast(latitude) } : { error: 'lat must be from -90 to 90' }));
});

server.listen(Number(process.argv[2] ?? 8642), '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${Object(server.address()).port}`);
});
