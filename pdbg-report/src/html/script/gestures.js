// Turns the pointer, the wheel and the keys into moves of the timeline.

import { isShortcut } from "./dom.js";
import { gutterOf, plotOf } from "./painter.js";

/**
 * @typedef {object} Moves Places and distances are shares of the window's width.
 * @property {(factor: number, around?: number) => void} zoom
 * @property {(by: number) => void} pan
 * @property {() => void} fit
 * @property {(by: number) => void} step To another wait.
 */

/** A press that moves less than this is a click. */
const MAX_CLICK_MOVE_PX = 4;

/**
 * How far across a canvas's times a pointer is. It is negative over the names.
 * @param {HTMLElement} canvas
 * @param {MouseEvent} event
 */
export function placeOf(canvas, event) {
    const { left, width } = canvas.getBoundingClientRect();
    return (event.clientX - left - gutterOf(width)) / plotOf(width);
}

/**
 * Dragging pans, and two fingers or the wheel with Ctrl zoom. The plain wheel is left to scroll.
 * @param {HTMLElement} canvas
 * @param {Moves} moves
 * @param {(event: MouseEvent) => void} click
 */
export function followPointer(canvas, moves, click) {
    /** @type {Map<number, number>} */
    const pressed = new Map();
    let travelled = 0;
    canvas.addEventListener("pointerdown", (event) => {
        if (event.button !== 0) return;
        pressed.set(event.pointerId, placeOf(canvas, event));
        canvas.setPointerCapture(event.pointerId);
        travelled = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
        const [was, now] = [pressed.get(event.pointerId), placeOf(canvas, event)];
        if (was === undefined) return;
        const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
        pressed.set(event.pointerId, now);
        travelled += Math.abs(now - was) * canvas.clientWidth;
        if (other === undefined) moves.pan(was - now);
        else if (now !== other && was !== other)
            moves.zoom(Math.abs((now - other) / (was - other)), other);
    });
    canvas.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
    canvas.addEventListener("click", (event) => travelled < MAX_CLICK_MOVE_PX && click(event));
    canvas.addEventListener("dblclick", (event) => moves.zoom(2, placeOf(canvas, event)));
    /** @param {WheelEvent} event */
    const wheel = (event) => {
        const { deltaX, deltaY, deltaMode } = event;
        const pixels = deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        if (event.ctrlKey || event.metaKey) {
            // A pinch on a touchpad comes in small steps, and a wheel's notch in one large one.
            moves.zoom(
                Math.exp(-Math.max(-40, Math.min(40, deltaY * pixels)) / 100),
                placeOf(canvas, event),
            );
        } else if (Math.abs(deltaX) > Math.abs(deltaY))
            moves.pan((deltaX * pixels) / canvas.clientWidth);
        else return;
        event.preventDefault();
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
}

/**
 * A drag over the whole run chooses a part of it, and a click a moment.
 * @param {HTMLElement} canvas
 * @param {(from: number, to: number) => void} choose
 * @param {(at: number) => void} centre
 */
export function followBrush(canvas, choose, centre) {
    let start = 0;
    const isDrag = (/** @type {MouseEvent} */ event) =>
        Math.abs(placeOf(canvas, event) - start) * canvas.clientWidth >= MAX_CLICK_MOVE_PX;
    canvas.addEventListener("pointerdown", (event) => {
        start = placeOf(canvas, event);
        canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
        const ends = [start, placeOf(canvas, event)].map((end) => Math.min(1, Math.max(0, end)));
        if (canvas.hasPointerCapture(event.pointerId) && isDrag(event))
            choose(Math.min(...ends), Math.max(...ends));
    });
    canvas.addEventListener("click", (event) => isDrag(event) || centre(start));
}

/**
 * The keys work wherever the focus is, for as long as `area` is on the page.
 * @param {HTMLElement} area
 * @param {Moves} moves
 */
export function followKeys(area, moves) {
    /** @type {[string[], () => void][]} */
    const bindings = [
        [["+", "=", "w"], () => moves.zoom(1.5)],
        [["-", "s"], () => moves.zoom(1 / 1.5)],
        [["ArrowLeft", "a"], () => moves.pan(-0.15)],
        [["ArrowRight", "d"], () => moves.pan(0.15)],
        [["0"], moves.fit],
        [["n"], () => moves.step(1)],
        [["p"], () => moves.step(-1)],
    ];
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
        if (!area.isConnected) return removeEventListener("keydown", keydown);
        const move = bindings.find(([keys]) => keys.includes(event.key))?.[1];
        if (!move || !isShortcut(event)) return;
        event.preventDefault();
        move();
    };
    addEventListener("keydown", keydown);
}
