// Keys and mouse, or two thumbs: a stick appears wherever one comes down.

const REACH = 50;
const DEAD_ZONE = 0.25;

class Stick {
  pointer = null;
  x = 0;
  y = 0;

  constructor(ring) {
    this.ring = ring;
  }

  press({ pointerId, clientX, clientY }) {
    this.pointer = pointerId;
    this.centre = [clientX, clientY];
    Object.assign(this.ring.style, { left: `${clientX}px`, top: `${clientY}px` });
    this.#push(0, 0);
  }

  move({ pointerId, clientX, clientY }) {
    if (pointerId !== this.pointer) return;
    const [x, y] = [clientX - this.centre[0], clientY - this.centre[1]];
    const length = Math.max(Math.hypot(x, y), REACH);
    this.#push(x / length, y / length);
  }

  release(pointerId = this.pointer) {
    if (pointerId !== this.pointer) return;
    this.pointer = null;
    this.#push(0, 0);
  }

  #push(x, y) {
    Object.assign(this, { x, y });
    this.ring.hidden = this.pointer === null;
    this.ring.firstChild.style.translate = `${x * REACH}px ${y * REACH}px`;
  }
}

export class Pilot {
  #keys = new Set();
  #move = new Stick(document.getElementById("move"));
  #aim = new Stick(document.getElementById("aim"));
  #mouse = null;
  #heading = 0;
  #firing = false;
  #clicked = false;
  #beam = false;

  constructor(canvas) {
    const sticks = [this.#move, this.#aim];
    document.body.classList.toggle("touched", matchMedia("(pointer: coarse)").matches);
    addEventListener("keydown", (event) => this.#key(event));
    addEventListener("keyup", (event) => this.#keys.delete(event.code));
    addEventListener("blur", () => this.#letGo());
    document.addEventListener("visibilitychange", () => this.#letGo());
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("mousedown", ({ button }) => {
      if (!this.#mouse) return; // a tap pretends to be a click
      this.#clicked ||= button === 0;
      this.#firing ||= button === 0;
      this.#beam ||= button === 2;
    });
    addEventListener("mouseup", ({ button }) => (this.#firing &&= button !== 0));
    canvas.addEventListener("pointerdown", (event) => {
      const touched = document.body.classList.toggle("touched", event.pointerType !== "mouse");
      this.#mouse = touched ? null : inSky(canvas, event);
      if (touched) sticks[Number(event.clientX > innerWidth / 2)].press(event);
    });
    addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse") this.#mouse = inSky(canvas, event);
      for (const stick of sticks) stick.move(event);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => sticks.forEach((stick) => stick.release(event.pointerId)));
    }
    document.getElementById("beam").addEventListener("pointerdown", () => (this.#beam = true));
  }

  #key(event) {
    if (event.target instanceof HTMLInputElement) return;
    this.#keys.add(event.code);
    this.#beam ||= event.code === "Space" && !event.repeat;
  }

  #letGo() {
    this.#keys.clear();
    this.#firing = false;
    this.#move.release();
    this.#aim.release();
  }

  controls(ship) {
    const held = (...codes) => Number(codes.some((code) => this.#keys.has(code)));
    const aiming = Math.hypot(this.#aim.x, this.#aim.y) > DEAD_ZONE;
    if (aiming) this.#heading = Math.atan2(this.#aim.y, this.#aim.x);
    else if (ship && this.#mouse) this.#heading = Math.atan2(this.#mouse.y - ship.y, this.#mouse.x - ship.x);
    const controls = {
      dx: held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft") + this.#move.x,
      dy: held("KeyS", "ArrowDown") - held("KeyW", "ArrowUp") + this.#move.y,
      aim: this.#heading,
      fire: aiming || this.#firing || this.#clicked,
      beam: this.#beam,
    };
    this.#beam = this.#clicked = false;
    return controls;
  }
}

/** The canvas keeps its shape, so it may have bars at its sides. */
function inSky(canvas, { clientX, clientY }) {
  const scale = Math.min(canvas.clientWidth / canvas.width, canvas.clientHeight / canvas.height);
  return {
    x: (clientX - canvas.clientWidth / 2) / scale + canvas.width / 2,
    y: (clientY - canvas.clientHeight / 2) / scale + canvas.height / 2,
  };
}
