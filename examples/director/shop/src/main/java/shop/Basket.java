package shop;

public class Basket {
    private int cents;

    public Basket add(int priceCents, int count) {
        cents += priceCents * count;
        return this;
    }

    public int total() {
        return cents;
    }
}
