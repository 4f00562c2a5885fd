// Draws the sky on a canvas, as art.py does in a window.

const [WIDTH, HEIGHT] = [1280, 720];
const [WHITE, CORE, GOLD] = ["#ebf0ff", "#5ae6ff", "#ffeb5a"];
const FLAMES = ["#ffe696", "#ff963c", "#ff5a3c"];
const BREEDS = {
  THIEF: { radius: 20, colour: "#82eb78" },
  HUNTER: { radius: 14, colour: "#ff6969" },
  GUNNER: { radius: 24, colour: "#ffaf46" },
  MOTHER: { radius: 58, colour: "#d778ff" },
};

const between = (low, high) => low + Math.random() * (high - low);

export function colourOf(player) {
  return `hsl(${player ? (player.id * 137 + 150) % 360 : 0} 100% 75%)`;
}

function picture(width, height, paint) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  paint(canvas.getContext("2d"));
  return canvas;
}

function ellipse(pen, colour, x, y, across, down = across) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.ellipse(x, y, across, down, 0, 0, 2 * Math.PI);
  pen.fill();
}

function ring(pen, colour, x, y, radius, width = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

function polygon(pen, colour, ...corners) {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.closePath();
  pen.fill();
}

function glowOf(colour, radius) {
  return picture(2 * radius, 2 * radius, (pen) => {
    const fade = pen.createRadialGradient(radius, radius, 0, radius, radius, radius);
    for (const at of [0, 0.25, 0.5, 0.75, 1]) fade.addColorStop(at, `rgb(0 0 0 / ${0.55 * (1 - at) ** 2})`);
    for (const [fillStyle, globalCompositeOperation] of [[fade, "source-over"], [colour, "source-in"]]) {
      Object.assign(pen, { fillStyle, globalCompositeOperation }).fillRect(0, 0, 2 * radius, 2 * radius);
    }
  });
}

function saucerOf({ radius: r, colour }) {
  return picture(Math.ceil(2.4 * r), 2 * r, (pen) => {
    ellipse(pen, "#bee1f5", 1.2 * r, 0.8 * r, r / 2);
    ellipse(pen, WHITE, 1.02 * r, 0.49 * r, r / 8, r / 11);
    for (const coat of [colour, "#0000008c"]) ellipse(pen, coat, 1.2 * r, 1.22 * r, 1.1 * r, 0.38 * r);
    ellipse(pen, colour, 1.2 * r, 1.05 * r, 1.2 * r, 0.33 * r);
    for (const n of [-2, -1, 0, 1, 2]) ellipse(pen, WHITE, (1.2 + n * 0.42) * r, (1.2 - n * n * 0.03) * r, r / 14);
  });
}

export class Painter {
  #pen;
  #time = 0;
  #sparks = [];
  #pictures = new Map();
  #lastAt = new WeakMap();
  #stars = Array.from({ length: 160 }, () => [between(0, WIDTH), between(0, HEIGHT), between(0.2, 1)]);
  #space = picture(WIDTH, HEIGHT, (pen) => {
    pen.fillStyle = "#070814";
    pen.fillRect(0, 0, WIDTH, HEIGHT);
    pen.drawImage(glowOf("#3c145a", 520), 250 - 520, 560 - 520);
    pen.drawImage(glowOf("#0a325a", 520), 1050 - 520, 170 - 520);
    for (const radius of [62, 100]) ring(pen, "#1e3c5a", WIDTH / 2, HEIGHT / 2, radius);
  });

  constructor(canvas) {
    this.#pen = canvas.getContext("2d", { alpha: false });
    Object.assign(this.#pen, { textAlign: "center", textBaseline: "middle", font: "600 14px system-ui, sans-serif" });
  }

  explode({ x, y, size }) {
    for (let n = 0; n < 2 * size; n++) {
      const [speed, way] = [between(20, 90 + 7 * size), between(0, 2 * Math.PI)];
      const [vx, vy] = [speed * Math.cos(way), speed * Math.sin(way)];
      this.#sparks.push({ x, y, vx, vy, life: between(0.2, 0.8), colour: FLAMES[n % 3] });
    }
  }

  draw(view, me, dt) {
    const pen = this.#pen;
    this.#time += dt;
    pen.drawImage(this.#space, 0, 0);
    pen.fillStyle = WHITE;
    for (const [x, y, depth] of this.#stars) {
      const size = depth > 0.8 ? 2 : 1;
      pen.globalAlpha = depth;
      pen.fillRect((x - ((this.#time * 14 * depth) % WIDTH) + WIDTH) % WIDTH, y, size, size);
    }
    pen.globalAlpha = 1;
    for (const core of view.all("Core")) this.#core(core);
    for (const prize of view.all("Prize")) this.#prize(prize);
    for (const saucer of view.all("Saucer")) this.#saucer(saucer);
    for (const plasma of view.all("Plasma")) {
      this.#light(plasma, "#ff4682", 20);
      ellipse(pen, "#ffbed2", plasma.x, plasma.y, 4);
    }
    for (const bullet of view.all("Bullet")) {
      this.#light(bullet, colourOf(bullet.owner), 12);
      this.#turned(bullet, () => pen.fillRect(-13, -1.5, 13, 3));
    }
    const names = new Map(view.all("Card").map((card) => [card.owner, card.name]));
    for (const ship of view.all("Ship")) {
      if (ship.shields) this.#ship(ship, ship.owner === me, names.get(ship.owner) ?? "");
    }
    this.#drawSparks(dt);
  }

  #stamp(key, make, { x, y }) {
    if (!this.#pictures.has(key)) this.#pictures.set(key, make());
    const image = this.#pictures.get(key);
    this.#pen.drawImage(image, x - image.width / 2, y - image.height / 2);
  }

  #light(at, colour, radius) {
    this.#stamp(`${colour} ${radius}`, () => glowOf(colour, radius), at);
  }

  /** Draws along a thing's heading, in its owner's colour. */
  #turned({ x, y, heading, owner }, paint) {
    this.#pen.fillStyle = colourOf(owner);
    this.#pen.translate(x, y);
    this.#pen.rotate(heading);
    paint();
    this.#pen.resetTransform();
  }

  #core(core) {
    const [x, y] = [core.x, core.y + 2 * Math.sin(this.#time * 3 + Number(core.id))];
    if (core.carrier) {
      polygon(this.#pen, "#285a3c", [core.carrier.x, core.carrier.y], [x - 18, y + 14], [x + 18, y + 14]);
    }
    this.#light(core, CORE, 34);
    polygon(this.#pen, CORE, [x, y - 12], [x + 8, y], [x, y + 12], [x - 8, y]);
    polygon(this.#pen, WHITE, [x, y - 12], [x, y + 12], [x - 8, y]);
  }

  #prize(prize) {
    if (prize.life < 2.5 && this.#time % 0.25 > 0.15) return;
    this.#light(prize, GOLD, 34);
    ring(this.#pen, GOLD, prize.x, prize.y, 11, 2);
    Object.assign(this.#pen, { fillStyle: WHITE }).fillText("3", prize.x, prize.y + 1);
  }

  #saucer(saucer) {
    const { radius, colour } = BREEDS[saucer.breed];
    this.#light(saucer, colour, 2 * radius);
    this.#stamp(saucer.breed, () => saucerOf(BREEDS[saucer.breed]), saucer);
    if (saucer.health < 1) {
      this.#pen.fillStyle = colour;
      this.#pen.fillRect(saucer.x - radius, saucer.y - radius - 4, 2 * radius * Math.max(saucer.health, 0), 3);
    }
  }

  #ship(ship, mine, name) {
    const [pen, colour, { x, y }] = [this.#pen, colourOf(ship.owner), ship];
    const [lastX, lastY] = this.#lastAt.get(ship) ?? [x, y];
    this.#lastAt.set(ship, [x, y]);
    if (Math.hypot(x - lastX, y - lastY) > 1) {
      this.#sparks.push({ x, y, vx: between(-25, 25), vy: between(-25, 25), life: 0.35, colour });
    }
    this.#light(ship, colour, 40);
    this.#turned(ship, () => {
      pen.globalAlpha = 0.6;
      if (ship.beam) pen.fillRect(0, -30 * ship.beam, 1600, 60 * ship.beam);
      for (let far = 40; mine && !ship.recharge && far < 400; far += 18) {
        Object.assign(pen, { globalAlpha: 0.7 - far / 700 }).fillRect(far, -1, 2, 2);
      }
      Object.assign(pen, { globalAlpha: 1, fillStyle: WHITE, strokeStyle: WHITE, lineWidth: 1 });
      pen.fillRect(0, -11 * ship.beam, 1600, 22 * ship.beam);
      polygon(pen, colour, [19, 0], [-12, 13], [-6, 0], [-12, -13]);
      pen.stroke();
    });
    if (ship.safe && this.#time % 0.2 < 0.12) ring(pen, WHITE, x, y, 25);
    for (let n = 0; n < ship.shields; n++) pen.fillRect(x - 13 + 9 * n, y + 24, 7, 3);
    Object.assign(pen, { fillStyle: mine ? WHITE : colour }).fillText(name, x, y - 32);
  }

  #drawSparks(dt) {
    for (const spark of this.#sparks) {
      spark.x += spark.vx * dt;
      spark.y += spark.vy * dt;
      spark.vx *= 0.08 ** dt;
      spark.vy *= 0.08 ** dt;
      spark.life -= dt;
      this.#pen.globalAlpha = Math.min(Math.max(spark.life * 2.5, 0), 1);
      ellipse(this.#pen, spark.colour, spark.x, spark.y, 2);
    }
    this.#pen.globalAlpha = 1;
    this.#sparks = this.#sparks.filter((spark) => spark.life > 0);
  }
}
